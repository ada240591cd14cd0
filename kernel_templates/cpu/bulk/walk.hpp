// Follows a Walk through a share of its output.
#pragma once

#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/cpu/bulk/runs.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace bulk {

// Calls visit(index, offsets, n) for each run of n elements along the innermost axis. It divides only where
// the next axis out starts anew.
template <class Visit>
KILN_ON_CPU void each_run(const Walk& walk, Items mine, Visit visit) {
  if (mine.begin >= mine.end) return;
  if (walk.rank == 1) {
    visit(mine.begin, walk.offsets(mine.begin), mine.end - mine.begin);
    return;
  }
  const Step inner = walk.inner();
  const Step next = walk.axes[2];
  i64 run = mine.begin / inner.size;
  i64 skipped = mine.begin - run * inner.size;
  for (i64 index = mine.begin; index < mine.end;) {
    Offsets start = walk.outer().offsets(run);
    for (const i64 last = (run / next.size + 1) * next.size; run < last && index < mine.end; ++run) {
      if (skipped == 0 && index + inner.size <= mine.end) {
        visit(index, start, inner.size);  // apart, since its length may be a constant
      } else {
        visit(index, Offsets{start.first + skipped * inner.first, start.second + skipped * inner.second},
              least(inner.size - skipped, mine.end - index));
      }
      index += inner.size - skipped;
      skipped = 0;
      start = {start.first + next.first, start.second + next.second};
    }
  }
}

}  // namespace bulk
}  // namespace KILN_ISA
}  // namespace kiln::cpu
