// The built-in CPU kernel for prefill_attention.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "kernel_templates/cpu/attention/prefill.hpp"
#include "kiln/kernels/dense/cpu_tiles.hpp"
#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::cpu {

struct FlashPrefill : KernelPolicy<PrefillAttentionSignature, PrefillTuning, DeviceKind::cpu> {
  static constexpr std::string_view name = "flash";
  static constexpr Source source{.header = "kernel_templates/cpu/attention/prefill.hpp",
                                 .code = "kiln::cpu::PrefillCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes =
      make_axes(axis<&Tuning::vectors>(1, 2, 3, 4, 5), axis<&Tuning::key_rows>(4, 6, 8),
                axis<&Tuning::value_rows>(4, 5, 6, 8), axis<&Tuning::keys>(48, 72, 96, 144, 240),
                axis<&Tuning::panels>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 4));

  template <class Quant, Tuning T, class Shape>
  using Code = PrefillCode<Quant, T, Shape>;

  // With the widest vectors, of 16 floats.
  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return t.vectors >= 1 && 16 * t.vectors <= Tuning::most_width && t.key_rows >= 1 && t.value_rows >= 1 &&
           t.value_rows <= 16 && t.keys >= 1 && t.keys <= Tuning::most_keys && t.keys % t.key_rows == 0 &&
           t.panels >= 1 && 16 * t.vectors * t.panels <= Tuning::most_queries && t.unroll >= 1;
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const std::int64_t size = site.problem.head_size;
    return tiles::fits_registers({most(t.key_rows, t.value_rows), t.vectors}, site.limits) &&
           (t.value_rows == 4 || 16 * round_up(size, t.value_rows) <= 17 * size) &&
           tiles::is_distinct(t.keys, 48, site.extent) &&
           tiles::is_distinct(t.panels, 1, panels_of(t.vectors, site)) &&
           cost(t.vectors, site) <= 1.15 * cost(cheapest_vectors(site), site);
  }

  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    const int vectors = cheapest_vectors(site);
    const auto fit = [&](int rows) { return tiles::fits_registers({rows, vectors}, site.limits); };
    // Every thread should get several items.
    const std::int64_t heads = site.problem.batch * prefill::kv_heads_of(site.problem);
    const std::int64_t shared =
        panels_of(vectors, site) * heads / (4 * std::int64_t{site.limits.compute_units});
    return {.vectors = vectors,
            .key_rows = fit(8)   ? 8
                        : fit(6) ? 6
                                 : 4,
            .value_rows = fit(8) && site.problem.head_size % 8 == 0 ? 8 : 4,
            .keys = site.extent > 48 ? 96 : 48,
            .panels = tiles::covering(least(panels_of(vectors, site), shared), 1, 8),
            .unroll = 2};
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    const auto values =
        static_cast<double>(site.problem.batch * site.problem.heads * site.problem.head_size * site.extent);
    return Plan{}.then().then().worth(
        tiles::as_bytes(values * static_cast<double>(site.extent + 32), 16 * values));
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(counter_bytes +
                                    4 * Tuning::scratch(site.problem.head_size) * site.limits.compute_units);
  }

 private:
  static constexpr std::int64_t panels_of(int vectors, const Site& site) {
    return ceil_div(site.extent * prefill::group_of(site.problem),
                    std::int64_t{vectors} * tiles::lanes_of(site.limits));
  }

  // Idle lanes cost as much as busy ones, and under a causal mask so does half a panel's width of keys.
  static constexpr double cost(int vectors, const Site& site) {
    const auto queries = static_cast<double>(site.extent * prefill::group_of(site.problem));
    const double masked = site.problem.causal ? vectors * tiles::lanes_of(site.limits) : 0;
    return static_cast<double>(panels_of(vectors, site)) * (vectors + 0.4) * (queries + masked);
  }

  static constexpr int cheapest_vectors(const Site& site) {
    int best = 1;
    for (int vectors = 2; vectors <= 4 && tiles::fits_registers({6, vectors}, site.limits); ++vectors) {
      if (cost(vectors, site) < cost(best, site)) best = vectors;
    }
    return best;
  }
};

using PrefillAttentionKernels = Kernels<FlashPrefill>;

}  // namespace kiln::cpu
