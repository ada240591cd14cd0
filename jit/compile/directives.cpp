#include "jit/compile/directives.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

std::string_view skip_blanks(std::string_view text) {
  return text.substr(std::min(text.size(), text.find_first_not_of(" \t")));
}

}  // namespace

std::optional<std::string_view> Directive::included_name() const {
  if (word != "include" || !(is_quoted() || rest.starts_with('<'))) return std::nullopt;
  return rest.substr(1, rest.find(is_quoted() ? '"' : '>', 1) - 1);
}

Directive directive_of(std::string_view line) {
  line = skip_blanks(line);
  if (!line.starts_with('#')) return {};
  line = skip_blanks(line.substr(1));
  const std::size_t end = std::min(line.size(), line.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  return {line.substr(0, end), skip_blanks(line.substr(end))};
}

bool comment_open_after(std::string_view line, bool open) {
  if (!open && line.find("/*") == std::string_view::npos) return false;
  bool in_string = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const std::string_view pair = line.substr(i, 2);
    if (in_string) {
      in_string = line[i] != '"';
      if (line[i] == '\\') ++i;
    } else if (pair == (open ? "*/" : "/*")) {
      open = !open;
      ++i;
    } else if (!open && pair == "//") {
      break;
    } else if (!open) {
      in_string = line[i] == '"';
    }
  }
  return open;
}

}  // namespace kiln::detail
