// What the policies of the GPU kernels that cut y into tiles share.
#pragma once

#include <initializer_list>

#include "kernel_templates/gpu/slicing.cuh"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

template <class Tuning>
struct TileKernel : KernelPolicy<MatMulSignature, Tuning, DeviceKind::gpu> {
  using Site = kiln::Site<MatMulProblem>;

  template <class Q>
  static constexpr bool handles(const Site& site) {
    return site.problem.layout == Layout::gguf && is_plain(site.problem);
  }

 protected:
  // `count` blocks along y, and along z where y has too few.
  static constexpr Dim3 folded_grid(i64 x, i64 count) {
    const i64 folds = ceil_div(count, 65535);
    return {static_cast<u32>(x), static_cast<u32>(ceil_div(count, folds)), static_cast<u32>(folds)};
  }

  // One block for each tile, as edges.cuh reads the grid.
  static constexpr Stage tile_stage(const Site& site, int rows, int columns, int warps, int shared_bytes) {
    return {folded_grid(ceil_div(site.extent, columns), ceil_div(site.problem.n, rows)),
            {static_cast<u32>(warps * gpu::warp_size)},
            static_cast<u32>(shared_bytes)};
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

  static constexpr int multiprocessors(const Site& site) {
    return site.limits.compute_units > 1 ? site.limits.compute_units : 100;  // if unknown
  }
};

}  // namespace kiln::detail
