// Exact GPU matmul through tiles in shared memory, for many rows of x.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/matmul/tiled.cuh"
#include "kiln/kernels/matmul/gpu_tiles.hpp"
#include "kiln/kernels/matmul/lone_lanes.hpp"

namespace kiln::gpu {

struct Tiled : detail::TileKernel<TiledTuning> {
  static constexpr std::string_view name = "tiled";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/tiled.cuh",
                                 .code = "kiln::gpu::TiledCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(8, 16, 32),
                axis<&Tuning::rows>(1, 2, 4, 8), axis<&Tuning::columns>(1, 2, 4, 8),
                axis<&Tuning::depth>(32, 64, 128), axis<&Tuning::ahead>(false, true));

  template <class Q, Tuning T, class Shape>
  using Code = TiledCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool supports = Sliceable<Q>;

  template <class Q>
  static constexpr bool valid(const Tuning& t) {
    constexpr int weights = RowSlice<Q>::weights;
    return are_powers_of_two({t.warps, t.lanes, t.rows, t.columns, t.depth}) && t.warps <= 8 &&
           t.lanes >= 8 && t.lanes <= min_warp_size && t.depth >= weights && t.depth <= 128 &&
           t.rows * t.columns <= 64 && t.held(weights) <= 4;
  }

  template <class Q>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return (t.columns == 1 || is_filled(t.block_columns(warp_size_at(site)), site.extent)) &&
           (t.rows == 1 || is_filled(t.block_rows(), site.problem.n)) &&
           is_filled(t.depth, most<i64>(site.problem.k, 32)) &&
           t.shared_bytes(warp_size_at(site)) <= site.limits.max_shared_bytes;
  }

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return site.extent > 16 && !suits_lone_lanes<Q>(site);
  }

  // The largest tile that leaves a block for every multiprocessor.
  template <class Q>
  static constexpr Tuning start(const Site& site) {
    Tuning t{.warps = 256 / warp_size_at(site),
             .rows = covering(ceil_div(site.problem.n, 16), 1, 8),
             .columns = covering(ceil_div(site.extent, 16), 1, 8),
             .depth = most(RowSlice<Q>::weights, 32)};
    while (t.shared_bytes(warp_size_at(site)) > site.limits.max_shared_bytes ||
           10 * ceil_div(site.problem.n, t.block_rows()) *
                   ceil_div(site.extent, t.block_columns(warp_size_at(site))) <
               i64{9} * multiprocessors(site)) {
      if (most(t.rows, t.columns) <= 2) break;
      (t.rows > t.columns ? t.rows : t.columns) /= 2;
    }
    return t;
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(tile_stage(site, t.block_rows(), t.block_columns(warp_size_at(site)), t.warps,
                                  t.shared_bytes(warp_size_at(site))));
  }
};

}  // namespace kiln::gpu
