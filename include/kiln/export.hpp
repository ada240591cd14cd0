// The cache's results, in the forms that other tools read.
#pragma once

#include <string>
#include <vector>

#include "kiln/cache.hpp"

namespace kiln {

// All of the records' trials, as T4 results (version 1.0.0 of the Open Autotuning Results Schema).
std::string to_t4(const std::vector<CacheRecord>& records);

}  // namespace kiln
