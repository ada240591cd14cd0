// How a run on a GPU stands against the three targets for products.
#pragma once

#include <string>
#include <vector>

#include "bench/race.hpp"

namespace kiln::bench {

// `copy_rate` is the bytes that a copy on the device reads and writes in a microsecond.
std::string gpu_targets(const std::vector<Outcome>& outcomes, double copy_rate);

}  // namespace kiln::bench
