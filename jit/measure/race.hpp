// Times several variants in turn, so that drift and noise reach all alike.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "jit/measure/timing.hpp"

namespace kiln::detail {

struct RaceRules {
  int warmup_runs;
  int timed_runs;                      // the leader and those that are kept make at least so many
  double seconds;                      // for more, until the order is certain
  std::vector<std::size_t> kept = {};  // runners that are never dropped
};

struct Placing {
  double median_us = 0;
  double spread = 0;     // interquartile range over median
  double ratio = 1;      // to the leader: the median over the rounds that both ran
  bool finished = true;  // false if it was dropped as slower, or failed
  std::string failure = {};
};

struct RaceResult {
  std::vector<Placing> placings;
  int runs = 0;
  int spoiled_runs = 0;    // by other work on the cores; they are left out
  bool disturbed = false;  // too few were left, so spoiled ones count
};

RaceResult race(Rig& rig, std::span<const Runner> runners, const RaceRules& rules);

}  // namespace kiln::detail
