// What the records of nearby shapes and other devices say of a problem that has not been tuned.
#pragma once

#include <vector>

#include "jit/search/search.hpp"
#include "jit/tuner/job.hpp"

namespace kiln::detail {

// 0 for equal keys. Each factor of e in a size counts 1; a device, type or setting of its own counts too.
double distance(const RecordKey& a, const RecordKey& b);

// The measured records of this operation and objective, in the cache and the bundles; the nearest first.
std::vector<Record> neighbours_of(const Job& job);

// Their winners that fit here, each once.
std::vector<Candidate> winners_of(const Job& job, const std::vector<Record>& neighbours);
std::vector<Prior> priors_of(const Job& job, const std::vector<Record>& neighbours);

// Where no search may run: the nearest of those winners that matches the reference, else a default. It is
// compiled if need be, and never timed.
Winner nearest_winner(const Job& job);

}  // namespace kiln::detail
