// Exact GPU matmul that loads weights straight into registers.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/matmul/vectorized.cuh"
#include "kiln/kernels/matmul/gpu_teams.hpp"
#include "kiln/kernels/matmul/lone_lanes.hpp"

namespace kiln::gpu {

struct Vectorized : detail::TeamKernel<VectorizedTuning, Precision::exact> {
  static constexpr std::string_view name = "vectorized";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/vectorized.cuh",
                                 .code = "kiln::gpu::VectorizedCode"};
  static constexpr auto axes = detail::team_axes<Tuning>();

  template <class Q, Tuning T, class Shape>
  using Code = VectorizedCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return !suits_lone_lanes<Q>(site);
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    return choose<Q>({.width = usual_width<Q>(site)}, site);
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    return Plan{}.then(product_stage<Q>(tuning, site));
  }
};

}  // namespace kiln::gpu
