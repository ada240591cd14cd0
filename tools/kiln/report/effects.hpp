// Which of a search's choices changed the time.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/kiln/report/report.hpp"

namespace kiln::cli::report {

struct Effect {
  std::string axis;
  double ratio = 1;  // the time with its worst value over that with its best
  std::string detail;
};

// The choice of kernel, and each axis that varied in the winning kernel; the largest first.
std::vector<Effect> effects_of(const CacheRecord& record);
// Each axis' geometric mean over the problems in which it varied.
std::vector<Effect> mean_effects(std::span<const Entry> entries);

}  // namespace kiln::cli::report
