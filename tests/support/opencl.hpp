#pragma once

#include <algorithm>

#include "kiln/device.hpp"

namespace kiln::test {

// Whether opencl:0 is there, and runs kiln's kernels.
inline bool has_opencl() {
  return std::ranges::any_of(list_devices().devices, [](const DeviceInfo& device) {
    return device.id == "opencl:0" && device.warp_size;
  });
}

}  // namespace kiln::test

#define KILN_NEED_OPENCL() \
  if (!kiln::test::has_opencl()) GTEST_SKIP() << "no OpenCL device; run tools/setup opencl"
