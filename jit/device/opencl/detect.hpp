// What OpenCL's drivers say of their devices.
#pragma once

#include <string>
#include <vector>

#include "jit/device/opencl/api.hpp"
#include "kiln/device.hpp"
#include "kiln/plan.hpp"

namespace kiln::detail::opencl {

struct Detected {
  const Api* api;
  _cl_platform_id* platform;
  _cl_device_id* handle;
  DeviceInfo info = {};
  DeviceLimits limits = {};
  bool is_gpu = false;  // and one that runs kiln's kernels
  bool is_intels = false;
  bool shares_addresses = false;  // whether it has coarse-grained SVM, without which nothing runs
  std::string lacks = {};         // what kiln's own kernels need and it has not; empty if they run
  std::string driver_build = {};  // all that decides a program binary, apart from its source
};

// In the order of their numbers: GPUs that run kiln's kernels, then the rest as the loaders give them. Throws
// unavailable, with the reason, if there are none.
std::vector<Detected> detect_devices();

// What any device that runs kiln's kernels is taken to have.
DeviceLimits common_limits();

}  // namespace kiln::detail::opencl
