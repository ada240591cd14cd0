// How threads share a dense product, and the workspace.
#pragma once

#include "kernel_templates/cpu/share.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace dense {

// One thread's part of a workspace. Threads for which there is no room stay idle.
struct Seat {
  int thread;
  int threads;
  float* scratch;

  KILN_ON_CPU Seat(const Workspace& workspace, i64 floats, int own, int all) : thread(own), threads(all) {
    if (all > 1 && floats != 0)
      threads = static_cast<int>(least<i64>(all, static_cast<i64>(workspace.bytes) / (4 * floats)));
    scratch = static_cast<float*>(workspace.data) + (is_taken() ? own * floats : 0);
  }

  [[nodiscard]] KILN_ON_CPU bool is_taken() const { return thread < threads; }
};

struct Share {
  Items panels;
  Items rows;
};

// Threads form a grid, in the shape that gives the busiest the least to do. A panel is `weight` vectors wide,
// and all are `total`, since the last may be narrow. Getting a panel costs as much as `setup` more rows, and
// getting a row as much as three more vectors: threads that share rows take lines from each other's caches.
__attribute__((noinline)) inline Share share_among(i64 panels, i64 weight, i64 total, i64 rows, i64 setup,
                                                   int thread, int threads) {
  int best = 1;
  double lowest = 1e300;
  for (int across = 1; across <= threads; ++across) {
    const double work = static_cast<double>(least(ceil_div(panels, threads / across) * weight, total) + 3) *
                        static_cast<double>(ceil_div(rows, across) + setup);
    if (work < lowest) best = across;
    lowest = least(lowest, work);
  }
  if (thread / best >= threads / best) return {};
  return {even_share(panels, thread / best, threads / best), even_share(rows, thread % best, best)};
}

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
