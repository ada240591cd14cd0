// A reduction over any axis.
//
// Lines: a thread takes whole lines. It reads a few contiguous lines side by side, or a few stretches of a
// long one. Of strided lines it takes a strip, and adds a few rows at a time to running results that stay in
// the first-level cache. With `parts` above 1 it takes parts of lines, whose results a second stage merges,
// which suits few, long lines.
//
// LaneLines: a thread takes as many short, contiguous lines at once as a vector has lanes.
#pragma once

#include "kernel_templates/cpu/bulk/lane_rows.hpp"
#include "kernel_templates/cpu/bulk/lines.hpp"

namespace kiln::cpu {

struct LinesTuning {
  int rows = 4;        // read side by side: contiguous lines, stretches of a long one, or rows of a strip
  int unroll = 1;      // vectors of each in a step, where lines are contiguous
  int prefetch = 0;    // bytes ahead
  int columns = 1024;  // in a strip
  int parts = 1;       // of a line, at most
};

inline constexpr int longest_lane_line = 256;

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
    if (T.parts == 1 && lines.inner == 1 && lines.length <= longest_side_by_side) {
      fold_side_by_side(even_share(lines.outer, thread, threads));
      return;
    }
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
  static constexpr i64 longest_side_by_side = 16384;

  // Streams past the last line repeat it.
  KILN_ON_CPU void fold_side_by_side(Items mine) const {
    const i64 ahead = T.prefetch == 0 ? 0 : most<i64>(T.prefetch, T.rows * lines.length * bytes_of(E));
    for (i64 first = mine.begin; first < mine.end; first += T.rows) {
      Streams<typename F::Vector, E, T.rows> streams;
      KILN_UNROLLED for (int i = 0; i < T.rows; ++i) streams.starts[i] =
          address_of<E>(args.x, least(first + i, mine.end - 1) * lines.length);
      streams.template take<T.unroll>(function, lines.length, ahead);
      KILN_UNROLLED for (int i = 0; i < T.rows; ++i) {
        if (first + i < mine.end)
          store_reduced<E>(function, all_lanes_of(streams.folds[i]), lines.length, args.y, first + i);
      }
    }
  }

  KILN_ON_CPU void fold_line(i64 line, i64 part, Items rows) const {
    const Partial result = fold_long_line<typename F::Vector, E, T.rows, T.unroll, T.prefetch>(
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
    for (; row + T.rows <= rows.end; row += T.rows)
      fold_rows<E, T.rows, T.prefetch>(function, folds, x, lines.inner, row, columns);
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
    const i64 n = lines.length;
    with_fold<Shape>(problem.function, [&]<class F>(F /*folds*/) KILN_LAMBDA {
      each_lane_group(lines.outer, thread, threads, [&](i64 line, i64 count) KILN_LAMBDA {
        const auto fold = fold_short_lines<typename F::Vector, type, T.prefetch>(
            problem.function, address_of<type>(args.x, line * n), n, count);
        if (count == lanes) store_lanes<type>(problem.function, fold, n, args.y, line, Whole{});
        if (count < lanes) store_lanes<type>(problem.function, fold, n, args.y, line, count);
      });
    });
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
