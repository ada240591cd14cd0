// Numbers as people and spreadsheets write them, in any locale: 1234.5, 1.234,5, "1 234,5", 1,2E+03.
#pragma once

#include <optional>
#include <string_view>

namespace kiln::detail {

// Its value if a point is the decimal mark, and if a comma is. "1,024" has both; a word has neither.
struct Readings {
  std::optional<double> with_point;
  std::optional<double> with_comma;

  [[nodiscard]] bool any() const { return with_point || with_comma; }
  [[nodiscard]] bool differ() const { return with_point && with_comma && *with_point != *with_comma; }
};

Readings read_number(std::string_view text);

}  // namespace kiln::detail
