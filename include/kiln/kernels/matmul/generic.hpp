// The GPU matmul that takes every quant policy.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/matmul/generic.cuh"
#include "kiln/kernels/matmul/gpu_tiles.hpp"
#include "kiln/kernels/matmul/lone_lanes.hpp"

namespace kiln::gpu {

struct Generic : detail::TileKernel<GenericTuning> {
  static constexpr std::string_view name = "generic";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/generic.cuh",
                                 .code = "kiln::gpu::GenericCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes = make_axes(
      axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(1, 2, 4, 8, 16, 32),
      axis<&Tuning::rows>(1, 2, 4), axis<&Tuning::columns>(1, 2, 4), axis<&Tuning::unroll>(1, 2, 4));

  template <class Q, Tuning T, class Shape>
  using Code = GenericCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool valid(const Tuning& t) {
    return are_powers_of_two({t.warps, t.lanes}) && t.warps <= 32 && t.lanes <= min_warp_size &&
           t.rows >= 1 && t.columns >= 1 && t.unroll >= 1;
  }

  template <class Q>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_filled(t.columns, site.extent) && is_filled(t.rows, site.problem.n) &&
           is_filled(i64{t.lanes} * t.unroll, ceil_div(site.problem.k, 4));
  }

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return suits_lone_lanes<Q>(site);
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    if (suits_lone_lanes<Q>(site)) {
      return {.warps = 1,
              .lanes = 1,
              .rows = covering(site.problem.n, 1, 4),
              .columns = covering(site.extent, 1, 4)};
    }
    return {.lanes = covering(ceil_div(site.problem.k, 4), 1, min_warp_size),
            .columns = covering(site.extent, 1, 4)};
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(tile_stage(site, t.block_rows(warp_size_at(site)), t.columns, t.warps, 0));
  }
};

}  // namespace kiln::gpu
