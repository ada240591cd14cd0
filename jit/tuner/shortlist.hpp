// The few variants that are worth packing for a bucket that no device has tuned.
#pragma once

#include <functional>
#include <vector>

#include "jit/tuner/workshop.hpp"

namespace kiln::detail {

// Gives a binary, or a failure, for each candidate.
using BuildAll = std::function<std::vector<const Binary*>(const std::vector<Candidate>&)>;

// Builds the kernels' defaults, then the most promising neighbours of the first and its best rival, and ranks
// them all by their binaries. The default variant leads, if it builds. Empty if none does.
std::vector<Candidate> shortlist(const Task& task, const Space& space, const BuildAll& build);

}  // namespace kiln::detail
