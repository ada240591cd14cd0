// A winner, as users see it.
#pragma once

#include "jit/tuner/tuning.hpp"
#include "kiln/result.hpp"

namespace kiln::detail {

Result result_of(const Task& task, const Winner& winner);

}  // namespace kiln::detail
