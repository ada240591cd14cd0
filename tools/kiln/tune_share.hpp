// Tunes a model's problems on all ranks. Ranks with like devices form a team, which shares the problems out.
// Each team tunes all of them, so no winner rests on another kind of device's times.
#pragma once

#include <atomic>
#include <vector>

#include "kiln/tuner.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/ranks.hpp"

namespace kiln::cli {

struct TuningRun {
  std::vector<TeamResults> teams;  // that of rank 0 first
  int compiled = 0;
};

// Where `options` name no particular GPU, the ranks of one machine take one each.
Options with_own_device(Options options, const Ranks& ranks);

// `done` follows the share of the problems that is finished.
TuningRun lead_tuning(Ranks& ranks, Tuner& tuner, const Model& model, const Arguments& arguments,
                      std::atomic<double>& done);
void follow_tuning(Ranks& ranks, const Options& options);

}  // namespace kiln::cli
