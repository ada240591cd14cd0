// The variant that serves one bucket.
#pragma once

#include "jit/cache/record.hpp"
#include "jit/measure/rig.hpp"
#include "kiln/result.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

struct Winner {
  Runnable runnable;
  Record record;
  Origin origin = Origin::tuned;
};

// The one with the most threads. The plan must have a stage.
Stage largest_stage(const Plan& plan);

Result result_of(const Task& task, const Winner& winner, const DeviceLimits& limits);

}  // namespace kiln::detail
