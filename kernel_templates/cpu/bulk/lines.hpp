// Reduces lines of x with one of the folds of common/bulk/folds.hpp.
#pragma once

#include "kernel_templates/common/reduction.hpp"
#include "kernel_templates/cpu/bulk/runs.hpp"
#include "kernel_templates/cpu/simd/transpose.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace bulk {

template <template <class, class> class Fold>
struct Folds {
  using Vector = Fold<Floats, Words>;
  using Scalar = Fold<float, u32>;
};

// Calls visit(Folds<...>{}) for the function's fold.
template <class Shape, class Visit>
KILN_ON_CPU void with_fold(Reduce function, Visit visit) {
  if constexpr (may_compute<Shape, Reduce::sum, Reduce::mean>) {
    if (function == Reduce::sum || function == Reduce::mean) visit(Folds<Total>{});
  }
  if constexpr (may_compute<Shape, Reduce::max, Reduce::min>) {
    if (function == Reduce::max || function == Reduce::min) visit(Folds<Peak>{});
  }
  if constexpr (may_compute<Shape, Reduce::argmax>) {
    if (function == Reduce::argmax) visit(Folds<Leader>{});
  }
}

// These two are templates so that nvcc, which refuses vectors in what may be device code, never sees a fold
// of them.
template <template <class, class> class Fold, class V, class I>
KILN_ON_CPU Fold<float, u32> lane_of(const Fold<V, I>& fold, i64 lane) {
  if constexpr (requires { fold.index; }) {
    return {fold.value[lane], fold.index[lane]};
  } else if constexpr (requires { fold.lost; }) {
    return {fold.value[lane], fold.lost[lane]};
  } else {
    return {fold.value[lane]};
  }
}

template <template <class, class> class Fold, class V, class I>
KILN_ON_CPU Fold<float, u32> all_lanes_of(const Fold<V, I>& fold) {
  if constexpr (requires { fold.lost; }) {
    return {sum_of(fold.result())};
  } else {
    const bool has_nan = sum_of(is_number(fold.value)) != -lanes;
    Fold<float, u32> all{has_nan ? __builtin_nanf("") : largest_of(fold.value)};
    if constexpr (requires { fold.index; })
      all.index = ~largest_of(fold.beats(splat(all.value), fold.value) ? I{} : ~fold.index);
    return all;
  }
}

// `Count` contiguous runs, read side by side: memory serves several streams faster than one.
template <class Folded, Element E, int Count>
struct Streams {
  Folded folds[Count];
  const u8* starts[Count];
  u32 first_index[Count] = {};

  // Takes n elements of each. Prefetches `ahead` bytes on, unless that is 0.
  template <int Unroll>
  KILN_ON_CPU void take(Reduce function, i64 n, i64 ahead) {
    constexpr i64 step = i64{Unroll} * lanes;
    const i64 steps_end = Unroll == 1 ? 0 : n / step * step;
    for (i64 i = 0; i < steps_end; i += step) take_vectors<Unroll>(function, i, Whole{}, ahead);
    each_vector<1>(steps_end, n, [&](i64 i, auto count, int /*chain*/) KILN_LAMBDA {
      take_vectors<1>(function, i, count, ahead);
    });
  }

 private:
  template <int Vectors, class Lanes>
  KILN_ON_CPU void take_vectors(Reduce function, i64 i, Lanes count, i64 ahead) {
    KILN_UNROLLED for (int run = 0; run < Count; ++run) {
      Floats values[Vectors];
      KILN_UNROLLED for (int j = 0; j < Vectors; ++j) {
        const u8* from = address_of<E>(starts[run], i + i64{j} * lanes);
        if (ahead != 0) prefetch(from, ahead);
        values[j] = padded(oriented(function, read<E>(from, 0, count)), count, Folded::neutral);
      }
      folds[run].take(values, lane_indices() + (first_index[run] + static_cast<u32>(i)), lanes);
    }
  }
};

// A long line's elements from `begin` to `end`, as `Count` streams.
template <class Folded, Element E, int Count, int Unroll, int Distance>
KILN_ON_CPU auto fold_long_line(Reduce function, const void* x, i64 begin, i64 end) {
  // An odd number of vectors, so that the streams do not meet in the same sets of a cache.
  const i64 each = most<i64>((((end - begin) / Count / lanes - 1) | 1) * lanes, 0);
  Streams<Folded, E, Count> streams;
  KILN_UNROLLED for (int run = 0; run < Count; ++run) {
    streams.starts[run] = address_of<E>(x, begin + run * each);
    streams.first_index[run] = static_cast<u32>(begin + run * each);
  }
  streams.template take<Unroll>(function, each, Distance);
  const i64 done = begin + Count * each;
  Streams<Folded, E, 1> rest{{streams.folds[0]}, {address_of<E>(x, done)}, {static_cast<u32>(done)}};
  KILN_UNROLLED for (int run = 1; run < Count; ++run) rest.folds[0].merge(streams.folds[run]);
  rest.template take<1>(function, end - done, 0);
  return all_lanes_of(rest.folds[0]);
}

// Lane i gets the result of line i, or of the last if there are only `count`. Each line is folded into one
// vector, and a transposition then takes the place of adding up each vector's lanes.
template <class Folded, Element E, int Distance>
KILN_ON_CPU Folded fold_short_lines(Reduce function, const u8* x, i64 n, i64 count) {
  constexpr bool has_index = requires(Folded fold) { fold.index; };
  Floats values[lanes];
  [[maybe_unused]] Floats indices[lanes];
  const auto fold_line = [&](int line) KILN_LAMBDA {
    Streams<Folded, E, 1> stream{{}, {address_of<E>(x, least<i64>(line, count - 1) * n)}};
    stream.template take<1>(function, n, Distance);
    values[line] = stream.folds[0].value;  // so few terms lose nothing that matters
    if constexpr (has_index) indices[line] = as<Floats>(stream.folds[0].index);
  };
  if (__builtin_constant_p(n) && n <= i64{4} * lanes) {
    KILN_UNROLLED for (int line = 0; line < lanes; ++line) fold_line(line);
  } else {
    for (int line = 0; line < lanes; ++line) fold_line(line);
  }
  transpose(values);
  Folded all;
  if constexpr (has_index) {
    transpose(indices);
    KILN_UNROLLED for (int i = 0; i < lanes; ++i) {
      if (i < n) all.merge({values[i], as<Words>(indices[i])});
    }
  } else {
    KILN_UNROLLED for (int i = 0; i < lanes; ++i) values[i] = i < n ? values[i] : splat(Folded::neutral);
    all.take(values, Words{}, 0);
  }
  return all;
}

// Adds `Rows` rows from `row` on, `pitch` elements apart, to the folds of their first `columns` columns.
template <Element E, int Rows, int Distance, class Folded>
KILN_ON_CPU void fold_rows(Reduce function, Folded* folds, const void* x, i64 pitch, i64 row, i64 columns) {
  // The same columns of a later step.
  const i64 ahead = most<i64>(ceil_div(Distance, pitch * bytes_of(E)), Rows) * pitch;
  each_vector<1>(0, columns, [&](i64 i, auto count, int /*chain*/) KILN_LAMBDA {
    Floats values[Rows];
    KILN_UNROLLED for (int j = 0; j < Rows; ++j) {
      const i64 index = (row + j) * pitch + i;
      if (Distance != 0) prefetch(x, (index + ahead) * bytes_of(E));
      values[j] = oriented(function, read<E>(x, index, count));
    }
    folds[static_cast<u64>(i) / lanes].take(values, splat(static_cast<u32>(row)), 1);
  });
}

// Stores the results of `count` lanes from y[index] on.
template <Element E, class Folded, class Count>
KILN_ON_CPU void store_lanes(Reduce function, const Folded& fold, i64 length, void* y, i64 index,
                             Count count) {
  if constexpr (requires { fold.index; }) {
    i64 used = lanes;
    if constexpr (!__is_same(Count, Whole)) used = count;
    for (i64 lane = 0; lane < used; ++lane)
      store_reduced<E>(function, lane_of(fold, lane), length, y, index + lane);
  } else {
    write<E>(y, index, count, reduced(function, fold, length));
  }
}

}  // namespace bulk
}  // namespace KILN_ISA
}  // namespace kiln::cpu
