// How a variant is timed during the search.
#pragma once

#include <optional>

#include "jit/measure/rig.hpp"

namespace kiln::detail {

// The launches of one timed run: enough to dwarf the clock's resolution.
int launches_for(double launch_us);
double run_seconds(double launch_us);

// Of two times that may be 0 on a coarse clock.
double log_ratio(double time_us, double other_us);

struct Runner {
  const Runnable* variant;
  double estimate_us;
};

struct TrialTime {
  double us = 0;
  std::optional<double> ratio = {};  // to the leader, from runs side by side
  bool disturbed = false;            // too few of its runs had the cores to themselves
};

// Runs it in turn with the leader, if there is one, until its median is known to 2% or it is clearly slower.
TrialTime time_trial(Rig& rig, const Runnable& variant, std::optional<Runner> leader);

}  // namespace kiln::detail
