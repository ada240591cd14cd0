// A base for device code of one stage, which then needs only its `run`.
#pragma once

#include "kernel_templates/common/call.hpp"

namespace kiln {

// `Threads` is the size of a GPU's block; CPU code leaves it out.
template <class Args, class Problem, int Threads = 0>
struct OneStage {
  using Call = kiln::Call<Args, Problem>;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = Threads;
};

}  // namespace kiln
