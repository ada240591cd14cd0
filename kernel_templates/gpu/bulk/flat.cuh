// A stage whose blocks each write one run of a dense output, with neighbouring threads on neighbouring
// pieces.
#pragma once

#include "kernel_templates/gpu/bulk/pieces.cuh"

namespace kiln::gpu {

struct FlatTuning {
  int warps = 8;
  int width = 4;   // elements in a piece
  int unroll = 2;  // pieces for each thread
};

namespace bulk {

// The elements from one of a thread's pieces to its next.
KILN_INLINE constexpr i64 gap_of(FlatTuning t, int warp = warp_size) { return i64{t.warps} * warp * t.width; }

// Self has `allows_wide(problem, args)`, and `move<Wide>(problem, args, the thread's first element, total)`.
template <class Self, class Call_, FlatTuning T, class Shape>
struct FlatCode {
  using Call = Call_;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    constexpr i64 in_block = gap_of(T) * T.unroll;
    const auto problem = Shape::resolve(call.problem);
    const i64 total = elements_of(problem, call.args.m);
    const i64 first = block_number() * in_block + i64{thread_number()} * T.width;
    if (first >= total) return;
    const bool has_whole_pieces = total % T.width == 0 || first + in_block <= total;
    if (T.width == 1 || (has_whole_pieces && Self::allows_wide(problem, call.args))) {
      Self::template move<true>(problem, call.args, first, total);
    } else {
      Self::template move<T.width == 1>(problem, call.args, first, total);
    }
  }

 private:
  friend Self;
  FlatCode() = default;
};

}  // namespace bulk
}  // namespace kiln::gpu
