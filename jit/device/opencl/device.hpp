#pragma once

#include <memory>

#include "jit/device/device.hpp"
#include "jit/device/opencl/context.hpp"

namespace kiln::detail::opencl {

std::shared_ptr<Device> open_detected(Detected device);

// Of a device that the above gave.
std::shared_ptr<const Context> context_of(const Device& device);

}  // namespace kiln::detail::opencl
