// The general operations' cases, at sizes that fill a GPU.
#pragma once

#include <vector>

#include "bench/cases.hpp"

namespace kiln::bench {

std::vector<Case> general_cases();

}  // namespace kiln::bench
