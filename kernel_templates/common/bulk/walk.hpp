// Dense tensors of up to four axes, named m, n, k and l from the outermost in, and ways through them.
#pragma once

#include "kernel_templates/common/call.hpp"

namespace kiln::bulk {

inline constexpr int max_rank = 4;

template <class Problem>
KILN_INLINE constexpr i64 elements_of(const Problem& problem, i64 m) {
  return m * problem.n * problem.k * problem.l;
}

// An axis of an output, and how many elements a step along it moves in each of two arrays.
struct Step {
  i64 size = 1;
  i64 first = 0;
  i64 second = 0;
};

struct Offsets {
  i64 first;
  i64 second;
};

// An output's axes, with those that both arrays cross in one run joined. The innermost is always the last.
// No index is computed, so that a GPU keeps it in registers; and with a Fixed shape only sizes depend on m.
struct Walk {
  Step axes[max_rank] = {};
  int rank = 0;

  // Adds an axis inside the others.
  KILN_INLINE constexpr void append(Step step, bool is_m) {
    if (!is_m && step.size <= 1) return;
    const Step last = axes[3];
    if (!is_m && rank > 0 && last.first == step.first * step.size && last.second == step.second * step.size) {
      axes[3] = {last.size * step.size, step.first, step.second};
      return;
    }
    axes[0] = axes[1];
    axes[1] = axes[2];
    axes[2] = last;
    axes[3] = step;
    ++rank;
  }

  [[nodiscard]] KILN_INLINE constexpr Step inner() const { return axes[3]; }

  // The same without its innermost axis.
  [[nodiscard]] KILN_INLINE constexpr Walk outer() const {
    return {{{}, axes[0], axes[1], axes[2]}, rank - 1};
  }

  // Of the output's element `index`.
  [[nodiscard]] KILN_INLINE constexpr Offsets offsets(i64 index) const {
    Offsets sum{0, 0};
    auto rest = static_cast<u64>(index);
    take(axes[3], rank <= 1, rest, sum);
    if (rank > 1) take(axes[2], rank == 2, rest, sum);
    if (rank > 2) take(axes[1], rank == 3, rest, sum);
    if (rank > 3) take(axes[0], true, rest, sum);
    return sum;
  }

 private:
  static KILN_INLINE constexpr void take(Step axis, bool is_outermost, u64& rest, Offsets& sum) {
    const u64 next = is_outermost ? 0 : rest / static_cast<u64>(axis.size);
    const auto place = static_cast<i64>(rest - next * static_cast<u64>(axis.size));
    sum = {sum.first + place * axis.first, sum.second + place * axis.second};
    rest = next;
  }
};

// Whether a shape policy leaves it open that the problem's function is one of these. Code for the others need
// not be compiled.
template <class Shape, auto... Functions>
inline constexpr bool may_compute = true;

template <auto Problem, auto... Functions>
inline constexpr bool may_compute<Fixed<Problem>, Functions...> = ((Problem.function == Functions) || ...);

}  // namespace kiln::bulk
