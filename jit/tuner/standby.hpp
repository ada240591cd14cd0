// The variant that serves a bucket from the moment that a background tuner's `prepare` returns.
#pragma once

#include "jit/tuner/job.hpp"

namespace kiln::detail {

struct Standby {
  Winner winner;
  bool is_final = false;  // else the bucket is still to be tuned
};

// A stored winner; else the CPU's built-in default; else a bundle's first sound candidate; else the nearest
// shape's winner or a default, compiled and checked. Only where there is none of these does it search or
// race.
Standby find_standby(const Job& job);

}  // namespace kiln::detail
