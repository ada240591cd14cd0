// T4's word for how a trial went.
#pragma once

#include <algorithm>
#include <string_view>

#include "jit/measure/rig.hpp"

namespace kiln::detail {

// A trial keeps only the message of its failure.
inline std::string_view invalidity_of(std::string_view failure) {
  const std::string_view first_line = failure.substr(0, failure.find('\n'));
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(
        phrases, [&](std::string_view words) { return first_line.find(words) != std::string_view::npos; });
  };
  if (failure.empty()) return "correct";
  if (failure.starts_with(crashed)) return "runtime";
  if (failure.starts_with(hung)) return "timeout";
  if (says({"compil", "NVRTC"})) return "compile";
  return says({"reference", "NMSE", "it wrote", "it changed", "not finite"}) ? "correctness" : "runtime";
}

}  // namespace kiln::detail
