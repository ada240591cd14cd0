#include "jit/formats/numbers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

namespace kiln::detail {
namespace {

constexpr std::size_t longest_number = 400;
constexpr std::string_view unicode_minus = "\u2212";
constexpr auto group_marks =
    std::to_array<std::string_view>({".", ",", " ", "'", "\u2019", "\u00a0", "\u202f", "\xa0"});

// Takes from `text` the digits before the decimal mark. Empty if they are grouped, but not in threes.
std::optional<std::string> take_whole_part(std::string_view& text, char decimal_mark) {
  const auto take_digits = [&] {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
  };
  std::string whole(take_digits());
  const bool may_be_grouped = !whole.empty() && whole.size() <= 3 && whole[0] != '0';
  const auto* const mark =
      std::ranges::find_if(group_marks, [&](std::string_view group) { return text.starts_with(group); });
  if (mark == group_marks.end() || mark->front() == decimal_mark) return whole;
  while (text.starts_with(*mark)) {
    text.remove_prefix(mark->size());
    const std::string_view group = take_digits();
    if (!may_be_grouped || group.size() != 3) return std::nullopt;
    whole += group;
  }
  // Nobody groups the digits before an exponent.
  if (text.find_first_of("eE") != std::string_view::npos) return std::nullopt;
  return whole;
}

std::optional<double> read_unsigned(std::string_view text, char decimal_mark) {
  std::optional<std::string> plain = take_whole_part(text, decimal_mark);
  if (!plain) return std::nullopt;
  if (text.starts_with(decimal_mark)) {
    *plain += '.';
    text.remove_prefix(1);
  }
  if (plain->empty() || text.find('.') != std::string_view::npos) return std::nullopt;
  *plain += text;
  double value = 0;
  const char* end = plain->data() + plain->size();
  const auto [stop, error] = std::from_chars(plain->data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

Readings read_number(std::string_view text) {
  if (text.size() > longest_number) return {};
  const bool negative = text.starts_with('-') || text.starts_with(unicode_minus);
  if (text.starts_with(unicode_minus)) {
    text.remove_prefix(unicode_minus.size());
  } else if (negative || text.starts_with('+')) {
    text.remove_prefix(1);
  }
  const auto read = [&](char decimal_mark) {
    const std::optional<double> value = read_unsigned(text, decimal_mark);
    return value && negative ? -*value : value;
  };
  const std::optional<double> with_point = read('.');
  return {with_point, text.find_first_of(".,") == std::string_view::npos ? with_point : read(',')};
}

}  // namespace kiln::detail
