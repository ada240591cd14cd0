// As much of the preprocessor's syntax as it takes to follow includes.
#pragma once

#include <optional>
#include <string_view>

namespace kiln::detail {

struct Directive {
  std::string_view word;  // empty for a line that is none
  std::string_view rest;

  [[nodiscard]] bool is_quoted() const { return rest.starts_with('"'); }
  // Of an #include, unless a macro gives it.
  [[nodiscard]] std::optional<std::string_view> included_name() const;
};

Directive directive_of(std::string_view line);

// Whether a block comment is open after this line.
bool comment_open_after(std::string_view line, bool open);

}  // namespace kiln::detail
