// The options of a user's kernel, which were most likely written for nvcc.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

namespace kiln::detail {

inline bool starts_with_any(const std::string& option, std::initializer_list<const char*> starts) {
  return std::ranges::any_of(starts, [&](const char* start) { return option.starts_with(start); });
}

// With each value joined to its option. What chooses the target or concerns host code is left out.
inline std::vector<std::string> device_options(const std::vector<std::string>& users) {
  std::vector<std::string> options;
  for (std::size_t i = 0; i < users.size(); ++i) {
    std::string option = users[i];
    if (i + 1 < users.size() && option.find('=') == std::string::npos &&
        (!users[i + 1].starts_with('-') || starts_with_any(option, {"-Xcompiler", "-Xptxas"})))
      option += "=" + users[++i];
    if (!starts_with_any(option, {"-arch", "--gpu-architecture", "--offload-arch", "-gencode", "-code", "-O",
                                  "-Xcompiler"}))
      options.push_back(std::move(option));
  }
  return options;
}

}  // namespace kiln::detail
