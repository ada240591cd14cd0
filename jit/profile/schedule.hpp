// The launches of a model's decoding step, in the order of an engine's.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kiln/model.hpp"
#include "kiln/profiler.hpp"

namespace kiln::detail {

struct ScheduledLaunch {
  std::size_t problem = 0;
  std::string name;  // "blk.3.ffn_up swiglu"
  Category category = Category::other;
};

// Each problem occurs `step_uses` times.
std::vector<ScheduledLaunch> schedule_step(const Model& model);

}  // namespace kiln::detail
