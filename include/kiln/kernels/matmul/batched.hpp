// Exact GPU matmul that decodes each weight once for up to 8 rows of x.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/matmul/batched.cuh"
#include "kiln/kernels/matmul/gpu_tiles.hpp"
#include "kiln/kernels/matmul/lone_lanes.hpp"

namespace kiln::gpu {

struct Batched : detail::TileKernel<BatchedTuning> {
  static constexpr std::string_view name = "batched";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/batched.cuh",
                                 .code = "kiln::gpu::BatchedCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(4, 8, 16, 32),
                                         axis<&Tuning::rows>(1, 2, 4, 8), axis<&Tuning::columns>(1, 2, 4, 8),
                                         axis<&Tuning::unroll>(1, 2, 3, 4));

  template <class Q, Tuning T, class Shape>
  using Code = BatchedCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool supports = Sliceable<Q>;

  // Beyond the last limits a thread's registers spill, or its loop outgrows the instruction cache.
  template <class Q>
  static constexpr bool valid(const Tuning& t) {
    return are_powers_of_two({t.warps, t.lanes, t.rows, t.columns}) && t.warps <= 8 &&
           t.lanes <= min_warp_size && t.unroll >= 1 && t.rows * t.columns <= 32 &&
           t.rows * t.unroll <= (DenseQuant<Q> ? 16 : 8) &&
           t.rows * t.unroll * t.columns * RowSlice<Q>::weights <= 1024;
  }

  template <class Q>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const i64 slices = ceil_div(site.problem.k, RowSlice<Q>::weights);
    return is_filled(t.columns, site.extent) && is_filled(t.rows, site.problem.n) &&
           is_filled(t.lanes, most<i64>(slices, 4)) && i64{t.lanes} * (t.unroll - 1) < slices &&
           t.shared_bytes(RowSlice<Q>::weights) <= site.limits.max_shared_bytes;
  }

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return site.extent > 3 && !suits_lone_lanes<Q>(site);
  }

  // As many rows for each staging of x as leave a block for every multiprocessor.
  template <class Q>
  static constexpr Tuning start(const Site& site) {
    constexpr int weights = RowSlice<Q>::weights;
    const i64 slices = ceil_div(site.problem.k, weights);
    Tuning t{.warps = 256 / warp_size_at(site),
             .lanes = covering(slices, 4, weights > 32 ? 16 : 32),
             .rows = weights > 32 ? 2 : 4,
             .columns = covering(site.extent, 1, 8)};
    while (t.rows > 1 &&
           site.problem.n * 10 < i64{9} * t.block_rows(warp_size_at(site)) * multiprocessors(site))
      t.rows /= 2;
    if (DenseQuant<Q> && slices > t.lanes) t.unroll = 2;
    return t;
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(tile_stage(site, t.block_rows(warp_size_at(site)), t.columns, t.warps,
                                  t.shared_bytes(RowSlice<Q>::weights)));
  }
};

}  // namespace kiln::gpu
