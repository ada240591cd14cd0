// The text that a compiler is given. Quoted includes are expanded here, so that the text alone says what a
// binary was built from, and no compiler reads a file that the key does not cover.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jit/compile/directions.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// `headers` and all that they include, as one text with #line marks. A name is looked for among the embedded
// templates, beside its includer, then in `include_dirs`. One in angle brackets that is in none of these is
// left to the compiler (see outside_headers.hpp). Throws invalid_input for a missing header, or past 64
// levels or 16 MiB.
std::string flatten(const std::vector<std::string>& headers, const std::vector<std::string>& include_dirs);

std::string string_literal(std::string_view text);
// Whether it starts as an identifier does, and holds nothing but identifiers' letters and these signs.
bool is_made_of(std::string_view name, std::string_view signs = {});
// Throws invalid_input if the name is none, or the value would reach into the next line.
std::string define_line(std::string_view name, std::string_view value);

// What a variant of the family includes.
inline std::vector<std::string> headers_of(const Family& family) {
  std::vector<std::string> headers(1, family.runs_on == DeviceKind::gpu ? "kernel_templates/gpu/entry.cuh"
                                                                        : "kernel_templates/cpu/entry.hpp");
  for (const std::string& header : family.headers) headers.push_back(header);
  return headers;
}

// Whether its headers alone say what it is built from.
inline bool is_only_headers(const Family& family) {
  return !family.plain && family.compiler_options.empty() && family.constants.empty();
}

Directions directions_of(const Family& family);

// The part that all of a family's variants share.
std::string family_source(const Family& family, const std::vector<std::string>& include_dirs);
// What follows it for one variant.
std::string variant_exports(const Family& family, const Point& point, int stages);

inline std::string variant_source(const Family& family, const Point& point, int stages,
                                  const std::vector<std::string>& include_dirs) {
  return family_source(family, include_dirs) + variant_exports(family, point, stages);
}

}  // namespace kiln::detail
