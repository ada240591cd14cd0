// Options, problems and layouts from names and text, as other languages give them.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernel_templates/common/call.hpp"
#include "kiln/options.hpp"
#include "kiln/task.hpp"

namespace kiln::bindings {

using Settings = std::vector<std::pair<std::string, std::string>>;

// All of these throw invalid_input, with the nearest right name for a wrong one.

// The names are those of Options. `bundle` and `include_dir` may be repeated.
Options options_of(const Settings& settings);
// The extent may be a range, "1..512". Each `kernel` adds one to those that may be chosen.
Task task_of(std::string_view operation, std::string_view type, const Settings& fields);
// From "m=1..8,n=4096 k=4096".
Settings split_settings(std::string_view text);
Layout layout_of(std::string_view name);

}  // namespace kiln::bindings
