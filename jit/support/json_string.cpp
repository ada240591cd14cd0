#include "jit/support/json_string.hpp"

#include <fmt/core.h>

namespace kiln::detail {
namespace {

// Of the character that `text` starts with; 0 if it is malformed, overlong or a surrogate.
std::size_t utf8_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  const std::size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  if (first < 0xC2 || first > 0xF4 || text.size() < length) return 0;
  int least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
  int most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t i = 1; i < length; ++i, least = 0x80, most = 0xBF) {
    const auto next = static_cast<unsigned char>(text[i]);
    if (next < least || next > most) return 0;
  }
  return length;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    if (length == 0) {
      quoted += "\\ufffd";
    } else if (static_cast<unsigned char>(text[0]) < ' ' || text[0] == '"' || text[0] == '\\') {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(text[0]));
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return quoted + '"';
}

}  // namespace kiln::detail
