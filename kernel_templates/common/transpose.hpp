// y = x[m, n, k, l] with its axes in another order.
#pragma once

#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/common/element.hpp"

namespace kiln {

// y's axes, outermost first. They are listed in the order in which their axes' numbers sort.
// clang-format off
enum class Permutation : i32 {
  mnkl, mnlk, mknl, mkln, mlnk, mlkn,
  nmkl, nmlk, nkml, nklm, nlmk, nlkm,
  kmnl, kmln, knml, knlm, klmn, klnm,
  lmnk, lmkn, lnmk, lnkm, lkmn, lknm,
};
// clang-format on

struct TransposeProblem {
  Range m = {};
  i64 n = 1;
  i64 k = 1;
  i64 l = 1;
  Permutation permutation = Permutation::lknm;  // which transposes a matrix
};

struct TransposeArgs {
  i64 m = 1;
  const void* x = nullptr;
  void* y = nullptr;
};

using TransposeCall = Call<TransposeArgs, TransposeProblem>;

namespace bulk {

// Which of x's axes is y's axis `place`. A permutation's number has a digit for each place, which counts the
// smaller axes that come later.
KILN_INLINE constexpr int axis_at(Permutation permutation, int place) {
  const int number = static_cast<int>(permutation);
  int axis = place == 0 ? number / 6 : place == 1 ? number / 2 % 3 : place == 2 ? number % 2 : 0;
  if (place > 2 && axis >= number % 2) ++axis;
  if (place > 1 && axis >= number / 2 % 3) ++axis;
  if (place > 0 && axis >= number / 6) ++axis;
  return axis;
}

KILN_INLINE constexpr void append_axis(Walk& walk, const TransposeProblem& p, i64 m, int place) {
  const int axis = axis_at(p.permutation, place);
  const i64 size = axis == 0 ? m : axis == 1 ? p.n : axis == 2 ? p.k : p.l;
  walk.append({size, (axis < 1 ? p.n : 1) * (axis < 2 ? p.k : 1) * (axis < 3 ? p.l : 1), 0}, axis == 0);
}

// Through x alone.
KILN_INLINE constexpr Walk walk_of(const TransposeProblem& p, i64 m) {
  Walk walk;
  append_axis(walk, p, m, 0);
  append_axis(walk, p, m, 1);
  append_axis(walk, p, m, 2);
  append_axis(walk, p, m, 3);
  return walk;
}

// Whether x's innermost axis is y's too.
KILN_INLINE constexpr bool keeps_runs(const Walk& walk) { return walk.inner().first == 1; }

// A permutation as a batch of matrices to transpose, whose elements are runs of x. Each Step is through x,
// then y. For a walk of rank 2 or more.
struct Planes {
  i64 run;
  Step rows;     // contiguous in y
  Step columns;  // contiguous in x
  Walk batch;

  static KILN_INLINE constexpr Planes of(const Walk& whole) {
    const i64 run = keeps_runs(whole) ? whole.inner().size : 1;
    const Walk walk = keeps_runs(whole) ? whole.outer() : whole;
    const Step d = {walk.axes[3].size, walk.axes[3].first, run};
    const Step c = {walk.axes[2].size, walk.axes[2].first, d.second * d.size};
    const Step b = {walk.axes[1].size, walk.axes[1].first, c.second * c.size};
    const Step a = {walk.axes[0].size, walk.axes[0].first, b.second * b.size};
    const int rank = most(walk.rank - 2, 1);
    if (c.first == run) return {run, d, c, {{{}, {}, a, b}, rank}};
    if (b.first == run) return {run, d, b, {{{}, {}, a, c}, rank}};
    return {run, d, a, {{{}, {}, b, c}, rank}};
  }

  [[nodiscard]] KILN_INLINE constexpr i64 count() const { return batch.axes[2].size * batch.axes[3].size; }
};

}  // namespace bulk
}  // namespace kiln
