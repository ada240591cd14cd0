// The end of a search: picks the finalists among its trials, and has them race.
#pragma once

#include <vector>

#include "jit/tuner/effort.hpp"
#include "jit/tuner/trials.hpp"

namespace kiln::detail {

struct Champion {
  Entrant entrant;
  Verdict verdict;
};

// The seconds that the options demand of the race for each entrant that takes so long.
double seconds_per_entrant(const Options& options, double launch_us);

// `seeded` are the default variant and then any others that race however their trials went. The winner has a
// binary of its own. Throws `failed`, with the first cause, if no variant is sound.
Champion run_finals(const Job& job, Rig& rig, Trials& trials, const std::vector<Candidate>& seeded,
                    const Effort& effort);

}  // namespace kiln::detail
