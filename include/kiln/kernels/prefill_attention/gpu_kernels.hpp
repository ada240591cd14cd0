// The built-in GPU kernels for prefill_attention.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/prefill/simt.cuh"
#include "kernel_templates/gpu/prefill/tensor.cuh"
#include "kiln/kernels/gpu_grids.hpp"
#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

template <int ValueBytes>
struct FlashKernel : KernelPolicy<PrefillAttentionSignature, gpu::prompt::Tuning, DeviceKind::gpu>,
                     GridRules {
  static_assert(gpu::prompt::max_head_size == Signature::max_head_size);

  static constexpr bool row_invariant = true;

  template <class Q>
  static constexpr bool valid(const Tuning& t) {
    return are_powers_of_two({t.warps, t.heads}) && t.warps <= 8 && t.heads <= t.warps &&
           (t.rows == 16 || t.rows == 32) && t.keys > 0 && t.keys % fewest_keys == 0;
  }

  template <class Q>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const gpu::prompt::Layout layout = layout_of(t, site);
    return (ValueBytes == 4 || gpu::has_tensor_cores(site)) &&
           is_filled(t.heads, prefill::group_of(site.problem)) &&
           is_filled(layout.block_tokens, most<i64>(site.extent, 16)) &&
           is_filled(t.keys, most<i64>(site.extent, fewest_keys)) &&
           gpu::prompt::registers_for(t, layout.span, gpu::warp_size_at(site)) <= 255 &&
           layout.shared_bytes <= site.limits.max_shared_bytes;
  }

  // Warps share a tile of keys for several heads where they can: short causal walks then waste less.
  template <class Q>
  static constexpr Tuning start(const Site& site) {
    const i64 group = prefill::group_of(site.problem);
    Tuning t{.heads = covering(group & -group, 1, 4), .keys = covering(site.extent, fewest_keys, 64)};
    t.warps = t.heads * covering(ceil_div(site.extent, t.rows), 1, 4 / t.heads);
    // Twice the rows halve the loads from shared memory, if there are blocks to spare.
    const int span = layout_of(t, site).span;
    if (span <= 64 && site.extent >= 256 && blocks(t, site) >= i64{8} * multiprocessors(site)) t.rows = 32;
    const auto leaves_room = [&](int residents) {
      return residents * (layout_of(t, site).shared_bytes + 1024) <= site.limits.max_shared_bytes;
    };
    if (t.keys > 32 && (!leaves_room(2) || span > 128)) t.keys = 32;
    while (!leaves_room(1) && t.keys + t.warps > fewest_keys + 1) {
      (t.warps == 1 || (t.keys > fewest_keys && t.keys >= 8 * t.warps) ? t.keys : t.warps) /= 2;
      t.heads = least(t.heads, t.warps);
    }
    return t;
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then({folded_grid(head_blocks(t, site), token_blocks(t, site)),
                        {static_cast<u32>(t.warps * gpu::warp_size_at(site))},
                        static_cast<u32>(layout_of(t, site).shared_bytes)});
  }

 private:
  static constexpr int fewest_keys = 32 / ValueBytes;

  static constexpr gpu::prompt::Layout layout_of(const Tuning& t, const Site& site) {
    return {t, ValueBytes, site.problem.head_size};
  }

  static constexpr i64 head_blocks(const Tuning& t, const Site& site) {
    const PrefillAttentionProblem& p = site.problem;
    if (p.heads == 0 || p.head_size == 0) return 0;
    return prefill::kv_heads_of(p) * ceil_div(prefill::group_of(p), t.heads) * layout_of(t, site).slices;
  }

  static constexpr i64 token_blocks(const Tuning& t, const Site& site) {
    return site.problem.batch * ceil_div(site.extent, layout_of(t, site).block_tokens);
  }

  static constexpr i64 blocks(const Tuning& t, const Site& site) {
    return head_blocks(t, site) * token_blocks(t, site);
  }
};

}  // namespace kiln::detail

namespace kiln::gpu {

struct TensorFlash : detail::FlashKernel<2> {
  static constexpr std::string_view name = "tensor_flash";
  static constexpr Source source{.header = "kernel_templates/gpu/prefill/tensor.cuh",
                                 .code = "kiln::gpu::prompt::TensorCode"};
  static constexpr Precision precision = Precision::f16;
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::heads>(1, 2, 4, 8),
                axis<&Tuning::rows>(16, 32), axis<&Tuning::keys>(16, 32, 48, 64, 96, 128));

  template <class Q, Tuning T, class Shape>
  using Code = prompt::TensorCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool supports = Q::element == Element::f16;
};

struct Flash : detail::FlashKernel<4> {
  static constexpr std::string_view name = "flash";
  static constexpr Source source{.header = "kernel_templates/gpu/prefill/simt.cuh",
                                 .code = "kiln::gpu::prompt::SimtCode"};
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::heads>(1, 2, 4, 8),
                                         axis<&Tuning::rows>(16, 32), axis<&Tuning::keys>(8, 16, 32, 48, 64));

  template <class Q, Tuning T, class Shape>
  using Code = prompt::SimtCode<Q, T, Shape>;
};

using PrefillAttentionKernels = Kernels<TensorFlash, Flash>;

}  // namespace kiln::gpu
