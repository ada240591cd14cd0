// The innermost loop of every dense product: a tile of sums that stays in registers. Each step loads
// `Vectors` vectors of the right operand, and multiplies them by one broadcast value from each of `Rows` rows
// of the left.
#pragma once

#include "kernel_templates/cpu/dense/matrix.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace dense {

struct Nothing {
  KILN_ON_CPU void operator()(i64 /*step*/) const {}
};

// Tiles of `Rows` and of one fewer add up to any count but a small one, so no work is wasted on the edge.
// This many are of the first kind.
template <int Rows>
KILN_ON_CPU constexpr i64 tall_tiles(i64 count) {
  return Rows == 1 ? 0 : count - ceil_div(count, Rows) * (Rows - 1);
}

template <int Rows, int Vectors>
struct Tile {
  Floats sums[Rows][Vectors];

  KILN_ON_CPU Tile() {
    each([](int /*row*/, int /*vector*/, Floats& sum) KILN_LAMBDA { sum = Floats{}; });
  }

  template <class Visit>
  KILN_ON_CPU void each(Visit visit) {
    KILN_UNROLLED for (int r = 0; r < Rows; ++r) {
      KILN_UNROLLED for (int v = 0; v < Vectors; ++v) visit(r, v, sums[r][v]);
    }
  }

  // left(row, step) gives a float, and right(step, vector) a vector. before(step) is for prefetches.
  template <int Unroll, class Left, class Right, class Before>
  KILN_ON_CPU void accumulate(i64 steps, Left left, Right right, Before before) {
    const auto take = [&](i64 step) KILN_LAMBDA {
      Floats vectors[Vectors];
      KILN_UNROLLED for (int v = 0; v < Vectors; ++v) vectors[v] = right(step, v);
      KILN_UNROLLED for (int r = 0; r < Rows; ++r) {
        const Floats value = splat(left(r, step));
        KILN_UNROLLED for (int v = 0; v < Vectors; ++v) sums[r][v] = fma(vectors[v], value, sums[r][v]);
      }
    };
    const i64 whole = steps - steps % Unroll;
    KILN_ROLLED for (i64 step = 0; step < whole; step += Unroll) {
      before(step);
      KILN_UNROLLED for (int i = 0; i < Unroll; ++i) take(step + i);
    }
    if constexpr (Unroll > 1) {
      KILN_ROLLED for (i64 step = whole; step < steps; ++step) take(step);
    }
  }

  // For operands in F32 and in cache. The right one is a panel: its steps' vectors follow each other.
  template <int Unroll, class Before = Nothing>
  KILN_ON_CPU void accumulate(i64 steps, const float* left, i64 row_stride, i64 step_stride,
                              const float* panel, Before before = {}) {
    accumulate<Unroll>(
        steps, [&](int r, i64 step) KILN_LAMBDA { return left[r * row_stride + step * step_stride]; },
        [&](i64 step, int v) KILN_LAMBDA { return load<Floats>(panel + (step * Vectors + v) * lanes); },
        before);
  }
};

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
