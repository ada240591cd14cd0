// Checks and times one case.
#pragma once

#include <optional>
#include <string>

#include "bench/ops/case.hpp"

namespace kiln::bench::ops {

// Times are medians, for one launch.
struct Outcome {
  std::string name;
  std::string group;
  int threads = 1;
  std::string variant = {};
  double ours_us = 0;
  std::string peer = {};
  double peer_us = 0;
  double flops = 0;
  double bytes = 0;
  std::optional<double> limit_us = {};
};

// Runs every entrant once. Throws if a peer's result differs from kiln's.
void check_agreement(const Lineup& lineup, const std::string& name);

// Fills in the entrants and their times.
void race(const Lineup& lineup, Outcome& outcome);

}  // namespace kiln::bench::ops
