// A reduction over any axis.
//
// Lines: a thread takes whole lines. It reads a contiguous line a vector at a time. Of strided ones it takes
// a strip, and adds a few rows at a time to running results that stay in the first-level cache. With `parts`
// above 1 it takes parts of lines, whose results a second stage merges. For few, long lines. InLanes: a lane
// takes a line. For contiguous lines of a few elements.
#pragma once

#include "kernel_templates/cpu/bulk/lane_rows.hpp"
#include "kernel_templates/cpu/bulk/lines.hpp"

namespace kiln::cpu {

struct LinesTuning {
  int unroll = 4;      // vectors of a contiguous line in a step, or rows of a strip
  int prefetch = 0;    // bytes ahead
  int columns = 1024;  // in a strip
  int parts = 1;       // of a line, at most
};

inline namespace KILN_ISA {
namespace bulk {

template <Element E, LinesTuning T, class F>
struct LineFolder {
  using Partial = typename F::Scalar;

  Reduce function;
  Lines lines;
  i64 parts;
  ReductionArgs args;
  Partial* partials;  // [part][output]

  KILN_ON_CPU void fold(int thread, int threads) const {
    const i64 strips = ceil_div(lines.inner, T.columns);
    const i64 part_length = lines.part_length(parts);
    const Items mine = even_share(lines.outer * parts * strips, thread, threads);
    for (i64 item = mine.begin; item < mine.end; ++item) {
      const i64 outer = item / strips / parts;
      const i64 part = item / strips % parts;
      const Items rows = {least(part * part_length, lines.length),
                          least((part + 1) * part_length, lines.length)};
      if (lines.inner == 1) {
        fold_line(outer, part, rows);
      } else {
        fold_strip(outer, part, rows, item % strips * T.columns);
      }
    }
  }

  KILN_ON_CPU void merge(int thread, int threads) const {
    const Items mine = even_share(parts == 1 ? 0 : lines.outputs(), thread, threads);
    for (i64 output = mine.begin; output < mine.end; ++output) {
      Partial all;
      for (i64 part = 0; part < parts; ++part) all.merge(partials[part * lines.outputs() + output]);
      store_reduced<E>(function, all, lines.length, args.y, output);
    }
  }

 private:
  KILN_ON_CPU void fold_line(i64 line, i64 part, Items rows) const {
    const Partial result = fold_along<typename F::Vector, E, T.unroll, T.prefetch>(
        function, address_of<E>(args.x, line * lines.length), rows.begin, rows.end);
    if (parts == 1) {
      store_reduced<E>(function, result, lines.length, args.y, line);
    } else {
      partials[part * lines.outputs() + line] = result;
    }
  }

  KILN_ON_CPU void fold_strip(i64 outer, i64 part, Items rows, i64 column) const {
    using Vector = typename F::Vector;
    const i64 columns = least<i64>(T.columns, lines.inner - column);
    const i64 output = outer * lines.inner + column;
    const void* x = address_of<E>(args.x, outer * lines.length * lines.inner + column);
    // As bytes, or each strip would start by resetting all that it does not use.
    alignas(line_bytes) u8 room[T.columns / lanes * sizeof(Vector)];
    auto* folds = reinterpret_cast<Vector*>(room);
    for (i64 i = 0; i < ceil_div(columns, lanes); ++i) folds[i] = Vector{};

    i64 row = rows.begin;
    for (; row + T.unroll <= rows.end; row += T.unroll)
      fold_rows<E, T.unroll, T.prefetch>(function, folds, x, lines.inner, row, columns);
    for (; row < rows.end; ++row) fold_rows<E, 1, T.prefetch>(function, folds, x, lines.inner, row, columns);

    if (parts == 1) {
      each_vector<1>(0, columns, [&](i64 i, auto count, int /*chain*/) KILN_LAMBDA {
        store_lanes<E>(function, folds[i / lanes], lines.length, args.y, output + i, count);
      });
    } else {
      for (i64 i = 0; i < columns; ++i)
        partials[part * lines.outputs() + output + i] = lane_of(folds[i / lanes], i % lanes);
    }
  }
};

}  // namespace bulk

template <class Type, LinesTuning T, class Shape>
struct LinesCode {
  using Call = ReductionCall;
  static constexpr int stages = T.parts == 1 ? 1 : 2;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    const ReductionProblem problem = Shape::resolve(call.problem);
    const auto lines = bulk::Lines::of(problem, call.args.m);
    if (lines.outputs() == 0) return;
    bulk::with_fold<Shape>(problem.function, [&]<class F>(F /*folds*/) KILN_LAMBDA {
      const bulk::LineFolder<Type::element, T, F> folder{
          problem.function, lines, lines.parts(T.parts), call.args,
          static_cast<typename F::Scalar*>(call.workspace.data)};
      if constexpr (Stage == 0) folder.fold(thread, threads);
      if constexpr (Stage == 1) folder.merge(thread, threads);
    });
  }
};

template <class Type, LaneRowsTuning T, class Shape>
struct LaneLinesCode {
  using Call = ReductionCall;
  static constexpr int stages = 1;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    using namespace bulk;
    constexpr Element type = Type::element;
    const ReductionProblem problem = Shape::resolve(call.problem);
    const ReductionArgs args = call.args;
    const Lines lines = Lines::of(problem, args.m);
    const i64 n = least<i64>(lines.length, longest_lane_row);
    with_fold<Shape>(problem.function, [&]<class F>(F /*folds*/) KILN_LAMBDA {
      each_lane_group(lines.outer, thread, threads, [&](i64 line, i64 count) KILN_LAMBDA {
        LaneRows turned;
        turned.load<type, T.prefetch>(address_of<type>(args.x, line * n), n, count, n);
        typename F::Vector fold;
        for (i64 i = 0; i < n; ++i) {
          const Floats values[1] = {oriented(problem.function, turned.columns[i])};
          fold.take(values, splat(static_cast<u32>(i)), 1);
        }
        if (count == lanes) store_lanes<type>(problem.function, fold, n, args.y, line, Whole{});
        if (count < lanes) store_lanes<type>(problem.function, fold, n, args.y, line, count);
      });
    });
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
