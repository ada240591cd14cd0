// Reduces lines of x with one of the folds of common/bulk/folds.hpp.
#pragma once

#include "kernel_templates/common/reduction.hpp"
#include "kernel_templates/cpu/bulk/runs.hpp"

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

KILN_ON_CPU Total<float> lane_of(const Total<Floats, Words>& f, i64 lane) {
  return {f.value[lane], f.lost[lane]};
}
KILN_ON_CPU Peak<float> lane_of(const Peak<Floats, Words>& f, i64 lane) { return {f.value[lane]}; }
KILN_ON_CPU Leader<float> lane_of(const Leader<Floats, Words>& f, i64 lane) {
  return {f.value[lane], f.index[lane]};
}

KILN_ON_CPU Total<float> all_lanes_of(const Total<Floats, Words>& fold) { return {sum_of(fold.result()), 0}; }

KILN_ON_CPU Peak<float> all_lanes_of(const Peak<Floats, Words>& fold) {
  const bool has_nan = sum_of(is_number(fold.value)) != -lanes;
  return {has_nan ? __builtin_nanf("") : largest_of(fold.value)};
}

KILN_ON_CPU Leader<float> all_lanes_of(const Leader<Floats, Words>& fold) {
  const float peak = all_lanes_of(Peak<Floats, Words>{fold.value}).value;
  return {peak, ~largest_of(fold.beats(splat(peak), fold.value) ? Words{} : ~fold.index)};
}

// One contiguous line's elements from `begin` to `end`.
template <class Folded, Element E, int Unroll, int Distance>
KILN_ON_CPU auto fold_along(Reduce function, const void* x, i64 begin, i64 end) {
  Folded fold;
  const i64 steps_end = begin + (end - begin) / (i64{Unroll} * lanes) * Unroll * lanes;
  for (i64 i = begin; i < steps_end; i += i64{Unroll} * lanes) {
    Floats values[Unroll];
    KILN_UNROLLED for (int j = 0; j < Unroll; ++j) {
      look_ahead<E, Distance>(x, i + i64{j} * lanes);
      values[j] = oriented(function, read<E>(x, i + i64{j} * lanes, Whole{}));
    }
    fold.take(values, lane_indices() + static_cast<u32>(i), lanes);
  }
  each_vector<1>(steps_end, end, [&](i64 i, auto count, int /*chain*/) KILN_LAMBDA {
    look_ahead<E, Distance>(x, i);
    const Floats values[1] = {padded(oriented(function, read<E>(x, i, count)), count, Folded::neutral)};
    fold.take(values, lane_indices() + static_cast<u32>(i), lanes);
  });
  return all_lanes_of(fold);
}

// Adds `Rows` rows from `row` on, `pitch` elements apart, to the folds of their first `columns` columns.
template <Element E, int Rows, int Distance, class Folded>
KILN_ON_CPU void fold_rows(Reduce function, Folded* folds, const void* x, i64 pitch, i64 row, i64 columns) {
  // Rows that lie close together are one stream to the processor, so the look ahead is along that.
  const i64 ahead = columns * bytes_of(E) > Distance ? 0 : ceil_div(Distance, pitch * bytes_of(E)) * pitch;
  each_vector<1>(0, columns, [&](i64 i, auto count, int /*chain*/) KILN_LAMBDA {
    Floats values[Rows];
    KILN_UNROLLED for (int j = 0; j < Rows; ++j) {
      const i64 index = (row + j) * pitch + i;
      if (Distance != 0) prefetch(x, (index + most(ahead, Rows * pitch)) * bytes_of(E));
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
