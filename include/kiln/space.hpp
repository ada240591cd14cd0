// The search space that a task's kernel policies generate.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/plan.hpp"
#include "kiln/task.hpp"

namespace kiln {

struct KernelSpace {
  std::string kernel;
  DeviceKind runs_on = DeviceKind::cpu;
  std::vector<Axis> axes;
  std::uint64_t valid = 0;  // points that fit the problem at its largest extent
  bool estimated = false;   // `valid` is, from a sample, as the axes have over 2^24 points
};

// The kernels for the limits' kind of device.
std::vector<KernelSpace> describe_space(const Task& task, const DeviceLimits& limits);

// The limits of an architecture that need not be present: "sm_90", "avx2", or "native" for this CPU.
DeviceLimits limits_of_arch(const std::string& arch);

}  // namespace kiln
