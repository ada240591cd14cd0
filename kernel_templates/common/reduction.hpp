// y = the sum, mean, maximum or minimum of x[m, n, k, l] along one axis, or the index of its maximum.
#pragma once

#include "kernel_templates/common/bulk/folds.hpp"
#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/common/element.hpp"

namespace kiln {

enum class Reduce : i32 { sum, mean, max, min, argmax };

struct ReductionProblem {
  Range m = {};
  i64 n = 1;
  i64 k = 1;
  i64 l = 1;
  Reduce function = Reduce::sum;
  i64 axis = 1;  // 0 for m, to 3 for l
};

struct ReductionArgs {
  i64 m = 1;
  const void* x = nullptr;
  void* y = nullptr;  // x without that axis; of x's type, or 64-bit integers for argmax
};

using ReductionCall = Call<ReductionArgs, ReductionProblem>;

namespace bulk {

// x as [outer, length, inner], where `length` is reduced.
struct Lines {
  // The most partial results that a launch keeps in its workspace, and the most bytes of one.
  static constexpr i64 most_partials = 1 << 18;
  static constexpr i64 partial_bytes = 8;
  static constexpr i64 most_parts = 1024;
  static constexpr i64 shortest_part = 32;

  i64 outer;
  i64 length;
  i64 inner;

  static KILN_INLINE constexpr Lines of(const ReductionProblem& p, i64 m) {
    if (p.axis == 0) return {1, m, p.n * p.k * p.l};
    if (p.axis == 1) return {m, p.n, p.k * p.l};
    if (p.axis == 2) return {m * p.n, p.k, p.l};
    return {m * p.n * p.k, p.l, 1};
  }

  [[nodiscard]] KILN_INLINE constexpr i64 outputs() const { return outer * inner; }

  // Into how many parts each line is cut, if a tuning asks for `wanted`. With one, y is written at once.
  [[nodiscard]] KILN_INLINE constexpr i64 parts(int wanted) const {
    if (wanted == 1) return 1;
    return most<i64>(
        1, least(least<i64>(wanted, length / shortest_part), most_partials / most<i64>(outputs(), 1)));
  }

  // Whole vectors on any device. The last parts may be shorter, or empty.
  [[nodiscard]] KILN_INLINE constexpr i64 part_length(i64 count) const {
    return count == 1 ? length : round_up(ceil_div(length, count), 16);
  }

  [[nodiscard]] constexpr i64 workspace_bytes() const {
    return length < 2 * shortest_part
               ? 0
               : least(outputs() * least(length / shortest_part, i64{most_parts}), i64{most_partials}) *
                     partial_bytes;
  }
};

// A minimum is the maximum of the negated values, negated.
template <class V>
KILN_INLINE V oriented(Reduce function, V x) {
  return function == Reduce::min ? -x : x;
}

template <class Fold>
KILN_INLINE auto reduced(Reduce function, const Fold& fold, i64 length) {
  return function == Reduce::mean ? fold.result() / static_cast<float>(length)
                                  : oriented(function, fold.result());
}

template <Element E, class Fold>
KILN_INLINE void store_reduced(Reduce function, const Fold& fold, i64 length, void* y, i64 index) {
  if constexpr (requires { fold.index; }) {
    static_cast<i64*>(y)[index] = length == 0 ? -1 : i64{fold.index};
  } else {
    store_element(E, y, index, reduced(function, fold, length));
  }
}

}  // namespace bulk
}  // namespace kiln
