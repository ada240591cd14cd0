// One GPU, through the driver API or HIP's likeness of it.
#pragma once

#include <memory>

#include "jit/device/cuda/gpu.hpp"
#include "jit/device/device.hpp"

namespace kiln::detail::cuda {

std::shared_ptr<Device> open_gpu(const Driver& api, Gpu gpu);

}  // namespace kiln::detail::cuda
