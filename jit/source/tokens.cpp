#include "jit/source/tokens.hpp"

#include <algorithm>
#include <charconv>

#include "jit/formats/text.hpp"

namespace kiln::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

std::size_t word_length(std::string_view text) {
  return std::ranges::find_if(text, [](char c) { return !is_letter(c) && !is_digit(c) && c != '.'; }) -
         text.begin();
}

Token number(std::string_view text) {
  std::size_t length = word_length(text);
  const int base = text.size() < 2 || text[0] != '0' ? 10
                   : (text[1] | ' ') == 'x'          ? 16
                   : (text[1] | ' ') == 'o'          ? 8
                   : (text[1] | ' ') == 'b'          ? 2
                                                     : 10;
  if (base == 10 && (text[length - 1] | ' ') == 'e' && length < text.size() &&
      (text[length] == '-' || text[length] == '+'))
    length += 1 + word_length(text.substr(length + 1));
  text = text.substr(0, length);
  std::string digits(text.substr(base == 10 ? 0 : 2));
  std::erase(digits, '_');
  const char* end = digits.data() + digits.size();
  const bool is_real = base == 10 && digits.find_first_of(".eE") != std::string::npos;
  std::int64_t integer = 0;
  double fraction = 0;
  const auto [stop, error] = is_real ? std::from_chars(digits.data(), end, fraction)
                                     : std::from_chars(digits.data(), end, integer, base);
  if (error != std::errc{} || stop != end) throw Undefined{quoted_text(text) + " is no number of 64 bits"};
  return {Token::Kind::literal, text, is_real ? real(fraction) : whole(integer)};
}

Token string(std::string_view text, Arena& arena) {
  std::string contents;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == text[0])
      return {Token::Kind::literal, text.substr(0, i + 1), arena.keep(std::move(contents))};
    const bool is_escaped = text[i] == '\\';
    if (is_escaped) ++i;
    if (is_escaped && (i == text.size() || (text[i] != '\\' && text[i] != '\'' && text[i] != '"')))
      throw Undefined{"in a string, only a quote or a backslash may follow a backslash"};
    contents += text[i];
  }
  throw Undefined{"a string has no end"};
}

Token sign(std::string_view text) {
  if (text.starts_with("&&") || text.starts_with("||")) throw Undefined{"write `and` and `or` for && and ||"};
  for (const std::string_view pair : {"**", "//", "<<", ">>", "<=", ">=", "==", "!="}) {
    if (text.starts_with(pair)) return {Token::Kind::sign, pair};
  }
  return {Token::Kind::sign, text.substr(0, 1)};
}

}  // namespace

std::vector<Token> tokens_of(std::string_view text, Arena& arena) {
  std::vector<Token> tokens;
  for (;; text.remove_prefix(tokens.back().text.size())) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
    if (text.empty()) break;
    if (is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]))) {
      tokens.push_back(number(text));
    } else if (is_letter(text[0])) {
      tokens.push_back({Token::Kind::word, text.substr(0, word_length(text))});
    } else {
      tokens.push_back(text[0] == '\'' || text[0] == '"' ? string(text, arena) : sign(text));
    }
  }
  tokens.push_back({Token::Kind::end, {}});
  return tokens;
}

}  // namespace kiln::detail
