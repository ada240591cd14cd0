#pragma once

#include <memory>

#include "jit/device/device.hpp"
#include "jit/device/opencl/detect.hpp"

namespace kiln::detail::opencl {

std::shared_ptr<Device> open_detected(Detected device);

}  // namespace kiln::detail::opencl
