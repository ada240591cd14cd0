// A manifest's text. docs/deploying.md gives its form.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/request.hpp"

namespace kiln::detail {

inline constexpr std::string_view manifest_header = "kiln manifest 1";
inline constexpr std::size_t largest_manifest = std::size_t{16} << 20U;
inline constexpr std::size_t longest_manifest_line = 16384;

struct ManifestEntry {
  int line = 0;
  Request request;
};

// Without its newline. Equal requests, and no others, give equal lines.
std::string manifest_line(const Request& request);

bool starts_like_manifest(std::string_view text);
// Without repeats. Throws invalid_input, with a message that does not name the file.
std::vector<ManifestEntry> parse_manifest(std::string_view text);

}  // namespace kiln::detail
