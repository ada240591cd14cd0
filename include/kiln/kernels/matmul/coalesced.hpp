// Exact GPU matmul that copies rows to shared memory as they lie.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/matmul/coalesced.cuh"
#include "kiln/kernels/matmul/gpu_teams.hpp"
#include "kiln/kernels/matmul/lone_lanes.hpp"

namespace kiln::gpu {

struct Coalesced : detail::TeamKernel<CoalescedTuning, Precision::exact> {
  static constexpr std::string_view name = "coalesced";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/coalesced.cuh",
                                 .code = "kiln::gpu::CoalescedCode"};
  static constexpr auto axes = detail::team_axes<Tuning>(axis<&Tuning::buffers>(1, 2, 3, 4));

  template <class Q, Tuning T, class Shape>
  using Code = CoalescedCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return !suits_lone_lanes<Q>(site);
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    return choose<Q>({.width = usual_width<Q>(site), .buffers = 2}, site);
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    return Plan{}.then(product_stage<Q>(tuning, site));
  }
};

}  // namespace kiln::gpu
