// A reduction over any axis. Results merge in a fixed order, with no atomics.
//
// Batched: a warp, or part of one, for each contiguous line. For many short lines.
//
// Vectorized: a block for each contiguous line.
//
// Columns: a block for each strip of strided lines, read across the strip.
//
// With `parts` above 1, the last two give a block a part of a line, and a second stage merges the parts. That
// fills the device where lines are few and long.
#pragma once

#include "kernel_templates/gpu/bulk/lines.cuh"

namespace kiln::gpu {

struct BatchedLinesTuning {
  int warps = 4;
  int lanes = 32;  // for each line
  int width = 4;   // elements in a piece
  int unroll = 4;  // pieces that a thread loads at once
};

struct LinesTuning {
  int warps = 8;
  int width = 4;
  int unroll = 4;
  int parts = 1;  // of a line, at most
};

struct ColumnsTuning {
  int warps = 8;
  int lanes = 32;  // side by side
  int width = 4;
  int unroll = 4;
  int parts = 1;
};

inline constexpr int merging_threads = 128;

namespace bulk {

template <Element E, class First, int Parts, class Shape>
struct ReductionCode {
  using Call = ReductionCall;
  static constexpr int stages = Parts == 1 ? 1 : 2;
  template <int Stage>
  static constexpr int threads = Stage == 0 ? First::threads : merging_threads;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    const ReductionProblem problem = Shape::resolve(call.problem);
    const Reduce function = problem.function;
    const Lines lines = Lines::of(problem, call.args.m);
    if (lines.outputs() == 0) return;
    const Folding<E> work{function, lines, lines.parts(Parts), call};
    if constexpr (may_compute<Shape, Reduce::sum, Reduce::mean>) {
      if (function == Reduce::sum || function == Reduce::mean) take<Stage, Total<float>>(work);
    }
    if constexpr (may_compute<Shape, Reduce::max, Reduce::min>) {
      if (function == Reduce::max || function == Reduce::min) take<Stage, Peak<float>>(work);
    }
    if constexpr (may_compute<Shape, Reduce::argmax>) {
      if (function == Reduce::argmax) take<Stage, Leader<float>>(work);
    }
  }

 private:
  template <int Stage, class Fold>
  static KILN_DEVICE void take(const Folding<E>& work) {
    if constexpr (Stage == 1) {
      work.template merge_parts<Fold>();
    } else if (First::width == 1 || is_aligned<E, First::width>(work.call.args.x, First::pitch(work.lines))) {
      First::template take<Fold, true>(work);
    } else {
      First::template take<Fold, First::width == 1>(work);
    }
  }
};

}  // namespace bulk

template <class Type, BatchedLinesTuning T, class Shape>
struct BatchedLinesCode
    : bulk::ReductionCode<Type::element, bulk::Along<T.warps * warp_size, T.lanes, T.width, T.unroll>, 1,
                          Shape> {};

template <class Type, LinesTuning T, class Shape>
struct LinesCode
    : bulk::ReductionCode<Type::element,
                          bulk::Along<T.warps * warp_size, T.warps * warp_size, T.width, T.unroll>, T.parts,
                          Shape> {};

template <class Type, ColumnsTuning T, class Shape>
struct ColumnsCode
    : bulk::ReductionCode<Type::element, bulk::Across<T.warps * warp_size, T.lanes, T.width, T.unroll>,
                          T.parts, Shape> {};

}  // namespace kiln::gpu
