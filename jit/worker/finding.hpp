// A check or a timed run, as one kind of request with one kind of answer.
#pragma once

#include "jit/measure/rig.hpp"

namespace kiln::detail {

struct Finding {
  double nmse = 0;
  Lap lap = {};
};

// Times so many launches. With none, it checks.
inline Finding examine(Rig& rig, const Runnable& variant, int launches) {
  return launches == 0 ? Finding{.nmse = rig.check(variant)} : Finding{.lap = rig.time(variant, launches)};
}

}  // namespace kiln::detail
