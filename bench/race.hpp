// Checks and times one case.
#pragma once

#include <optional>
#include <string>

#include "bench/cases.hpp"
#include "kiln/tuner.hpp"

namespace kiln::bench {

// Times are medians, for one launch.
struct Outcome {
  Case work;
  std::string variant;
  double ours_us = 0;
  std::optional<double> in_place_us;
  std::string peer;
  double peer_us = 0;
  double bytes = 0;  // what one launch must read from memory; activations may stay in a cache
  double flops = 0;
  bool is_int8 = false;  // else its arithmetic is in F32
  double limit_us = 0;
};

// Leaves limit_us, which depends on the whole run, at 0. Throws if any two results disagree.
Outcome race(Tuner& tuner, const Case& work, bool in_place);
Outcome race_on_gpu(Tuner& tuner, const Case& work, const Settings& settings);

}  // namespace kiln::bench
