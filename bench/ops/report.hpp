// A run's outcomes, for people and for scripts.
#pragma once

#include <string>
#include <vector>

#include "bench/ops/race.hpp"

namespace kiln::bench::ops {

std::string as_table(const std::vector<Outcome>& outcomes);
std::string as_json(const std::vector<Outcome>& outcomes, const std::string& processor);

}  // namespace kiln::bench::ops
