// The built-in GPU kernel for rope_append.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/attention/rope_append.cuh"
#include "kiln/kernels/gpu_limits.hpp"
#include "kiln/operations/rope_append_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::gpu {

struct Rope : KernelPolicy<RopeAppendSignature, RopeTuning, DeviceKind::gpu> {
  static constexpr std::string_view name = "rope";
  static constexpr Source source{.header = "kernel_templates/gpu/attention/rope_append.cuh",
                                 .code = "kiln::gpu::RopeCode"};
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16), axis<&Tuning::heads>(1, 2, 4));
  static constexpr bool row_invariant = true;

  template <class Quant, Tuning T, class Shape>
  using Code = RopeCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool supports = CacheQuant<Quant>;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return t.warps >= 1 && t.warps <= 16 && t.heads >= 1 && t.heads <= 4;
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return t.warps * t.heads < 2 * rope::all_heads(site.problem);
  }

  // With many tokens, larger blocks find each angle less often.
  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    return {.warps = 4, .heads = site.extent >= 32 ? 4 : 1};
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const i64 blocks = ceil_div(rope::all_heads(site.problem), t.warps * t.heads);
    return Plan{}.then({.grid = {static_cast<u32>(site.extent), static_cast<u32>(blocks)},
                        .block = {static_cast<u32>(t.warps * warp_size_at(site))}});
  }
};

using RopeAppendKernels = Kernels<Rope>;

}  // namespace kiln::gpu
