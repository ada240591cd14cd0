// What the policies of GPU kernels that cut their output into tiles share, whatever the operation.
#pragma once

#include <initializer_list>

#include "kernel_templates/gpu/slicing.cuh"
#include "kiln/kernels/gpu_limits.hpp"

namespace kiln::detail {

struct GridRules {
 protected:
  // `count` blocks along y, and along z where y has too few. An x that is too large stays so, to be refused.
  static constexpr Dim3 folded_grid(i64 x, i64 count) {
    const i64 folds = most<i64>(ceil_div(count, 65535), 1);
    return {static_cast<u32>(least<i64>(x, ~u32{0})), static_cast<u32>(ceil_div(count, folds)),
            static_cast<u32>(folds)};
  }

  static constexpr bool are_powers_of_two(std::initializer_list<int> numbers) {
    bool all = true;
    for (const int number : numbers) all = all && gpu::is_power_of_two(number);
    return all;
  }

  // Whether over half of a tile has work to do.
  static constexpr bool is_filled(i64 tile, i64 size) { return tile < 2 * most<i64>(size, 1); }

  // The least power of two from `low` to `high` that holds `size`, if any does.
  static constexpr int covering(i64 size, int low, int high) {
    while (low < size && low < high) low *= 2;
    return low;
  }

  template <class Problem>
  static constexpr int multiprocessors(const Site<Problem>& site) {
    return site.limits.compute_units > 1 ? site.limits.compute_units : 100;  // if unknown
  }
};

}  // namespace kiln::detail
