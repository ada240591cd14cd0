// The policy of a GPU kernel whose blocks each write one run of a dense output.
#pragma once

#include "kernel_templates/gpu/bulk/flat.cuh"
#include "kiln/kernels/bulk/policy.hpp"

namespace kiln::detail {

template <class Signature>
struct GpuFlat : GpuBulk<Signature, gpu::FlatTuning> {
  using Base = GpuBulk<Signature, gpu::FlatTuning>;
  using Site = typename Base::Site;
  using Tuning = gpu::FlatTuning;

  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16, 32),
                                         axis<&Tuning::width>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 4, 8));

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return t.warps * t.unroll == 1 ||
           gpu::bulk::gap_of(t, gpu::warp_size_at(site)) * t.unroll < 2 * total_of(site);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const i64 warps = total_of(site) / (i64{gpu::warp_size_at(site)} * Base::template widest<Type>);
    return {Base::enough(warps, 1, 4), Base::template widest<Type>,
            warps >= 32 * Base::enough_blocks ? 2 : 1};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(
        Base::stage_of(ceil_div(total_of(site), gpu::bulk::gap_of(t, gpu::warp_size_at(site)) * t.unroll),
                       t.warps * gpu::warp_size_at(site)));
  }

 private:
  static constexpr i64 total_of(const Site& site) { return bulk::elements_of(site.problem, site.extent); }
};

}  // namespace kiln::detail
