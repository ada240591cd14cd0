#pragma once

#include <vector>

#include "jit/device/backend.hpp"

namespace kiln::detail {

const Backend& opencl_backend();

// Of its devices, those that count as GPUs, and so may be the default: one may also be the CPU, or a GPU that
// kiln's kernels cannot be compiled for. On a machine with no GPU this loads no driver.
std::vector<DeviceInfo> opencl_gpus();

}  // namespace kiln::detail
