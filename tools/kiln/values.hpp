// The values of flags. Everything here refuses bad text with a message that names the flag.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/names.hpp"

namespace kiln::cli {

// Throws invalid_input, which gives exit status 2.
[[noreturn]] void refuse(const std::string& why);

// `usage` is the flag with its value: "--out FILE".
const std::string& required(const std::optional<std::string>& value, std::string_view usage);

std::uint64_t parse_count(std::string_view flag, std::string_view text, std::uint64_t least,
                          std::uint64_t most);
double parse_seconds(std::string_view flag, std::string_view text);
// "500M", "2GiB" or "1000": the suffixes are powers of 1024
std::uint64_t parse_bytes(std::string_view flag, std::string_view text);
// Above 0.
double parse_figure(std::string_view flag, std::string_view text, double most);
// "a,b"
std::vector<std::string> parse_list(std::string_view flag, std::string_view text);
// "m=1,n=4096"
Fields parse_sizes(std::string_view flag, std::string_view text);
// "bias=true,x_type=f16"
Fields parse_settings(std::string_view flag, std::string_view text);

// The element of `known` whose `name` member matches.
template <class Range>
const auto& find_named(std::string_view name, const Range& known, std::string_view what) {
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& element : known) names.emplace_back(element.name);
  return known[match_name(name, names, what)];
}

}  // namespace kiln::cli
