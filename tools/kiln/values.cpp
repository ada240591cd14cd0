#include "tools/kiln/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "kiln/error.hpp"

namespace kiln::cli {
namespace {

constexpr std::uint64_t max_size = std::numeric_limits<std::int64_t>::max();

template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return {};
  return number;
}

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(' ') + 1));
}

Fields parse_pairs(std::string_view flag, std::string_view text) {
  Fields pairs;
  for (const std::string& item : parse_list(flag, text)) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == item.size()) {
      refuse(fmt::format("{}: '{}' is not NAME=VALUE", flag, item));
    }
    pairs.push_back({trimmed(item.substr(0, equals)), trimmed(item.substr(equals + 1))});
  }
  return pairs;
}

}  // namespace

void refuse(const std::string& why) { throw Error(ErrorKind::invalid_input, why); }

const std::string& required(const std::optional<std::string>& value, std::string_view usage) {
  if (!value) refuse(fmt::format("{} is missing", usage));
  return *value;
}

std::uint64_t parse_count(std::string_view flag, std::string_view text, std::uint64_t least,
                          std::uint64_t most) {
  const auto count = to_number<std::uint64_t>(text);
  if (count && *count >= least && *count <= most) return *count;
  refuse(fmt::format("{}: '{}' is not a whole number from {} to {}", flag, text, least, most));
}

double parse_seconds(std::string_view flag, std::string_view text) {
  const auto seconds = to_number<double>(text);
  if (seconds && std::isfinite(*seconds) && *seconds >= 0) return *seconds;
  refuse(fmt::format("{}: '{}' is not a number of seconds, such as 10 or 0.5", flag, text));
}

std::uint64_t parse_bytes(std::string_view flag, std::string_view text) {
  constexpr std::array<std::string_view, 5> prefixes = {"", "K", "M", "G", "T"};
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  const std::string_view unit = text.substr(digits.size());
  for (std::size_t power = 0; power < prefixes.size() && !digits.empty() && !unit.starts_with('-'); ++power) {
    for (const char* ending : {"", "B", "iB"}) {
      if (same_name(unit, fmt::format("{}{}", prefixes.at(power), ending)))
        return parse_count(flag, digits, 0, UINT64_MAX >> (10 * power)) << (10 * power);
    }
  }
  refuse(fmt::format("{} needs a whole number of bytes, such as 500M or 2G, and not '{}'", flag, text));
}

double parse_figure(std::string_view flag, std::string_view text, double most) {
  const auto figure = to_number<double>(text);
  if (figure && *figure > 0 && *figure <= most) return *figure;
  refuse(fmt::format("{}: '{}' is not a number above 0 and at most {}", flag, text, most));
}

std::vector<std::string> parse_list(std::string_view flag, std::string_view text) {
  std::vector<std::string> items;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    items.push_back(trimmed(text.substr(begin, end - begin)));
    if (items.back().empty()) refuse(fmt::format("{}: '{}' has an empty item", flag, text));
    begin = end + 1;
  }
  return items;
}

Fields parse_sizes(std::string_view flag, std::string_view text) {
  Fields sizes = parse_pairs(flag, text);
  for (Field& size : sizes) {
    const std::string where = fmt::format("{} {}", flag, size.name);
    size.value = static_cast<std::int64_t>(parse_count(where, to_string(size.value), 0, max_size));
  }
  return sizes;
}

Fields parse_settings(std::string_view flag, std::string_view text) {
  Fields settings = parse_pairs(flag, text);
  for (Field& setting : settings) {
    const std::string value = to_string(setting.value);
    if (const auto number = to_number<std::int64_t>(value)) setting.value = *number;
    if (same_name(value, "true")) setting.value = std::int64_t{1};
    if (same_name(value, "false")) setting.value = std::int64_t{0};
  }
  return settings;
}

}  // namespace kiln::cli
