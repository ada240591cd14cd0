// Default CPU variants that are part of the library, for machines with no compiler.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jit/device/device.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

struct BuiltIn {
  std::string kernel;
  Fields params;
  std::vector<CpuStage> stages;
  std::function<Plan(std::int64_t extent)> plan;
};

// The first of the task's kernels that fits, built for the best instruction set that the device runs.
std::optional<BuiltIn> find_built_in(const Task& task, std::int64_t extent, const Device& device);

}  // namespace kiln::detail
