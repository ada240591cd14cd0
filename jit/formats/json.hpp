// JSON from users' files, within limits. Every failure is invalid_input, and names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kiln::detail {

constexpr std::size_t deepest_json = 32;
constexpr std::size_t most_json_values = std::size_t{1} << 21;  // held at once

struct JsonValue {
  struct Array {};
  struct Object {};

  std::string key;  // in the object that holds it
  // A bool is 0 or 1. NaN and Infinity, as Python writes them, are null.
  std::variant<std::monostate, std::int64_t, double, std::string, Array, Object> content;
  std::vector<JsonValue> items;

  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(content);
  }
  // A null if it has no such member.
  [[nodiscard]] const JsonValue& operator[](std::string_view member) const;
  // Empty unless it is a string.
  [[nodiscard]] std::string_view text() const;
};

// For files too long to hold: the entries of the top object's lists are handed over one by one.
struct JsonStream {
  // Returns whether it took the entry. `top` holds what came before the list.
  std::function<bool(const JsonValue& top, std::string_view list, const JsonValue& entry)> take;
  // The text may break off inside this list, which then ends with its last whole entry.
  std::string_view unclosed_list;
};

JsonValue parse_json(std::string_view text, std::string_view name, const JsonStream& stream = {});

}  // namespace kiln::detail
