// The built-in GPU kernels for attention.
#pragma once

#include <cstddef>
#include <string_view>

#include "kernel_templates/gpu/attention/batched.cuh"
#include "kernel_templates/gpu/attention/incremental.cuh"
#include "kernel_templates/gpu/attention/multi_warp.cuh"
#include "kiln/kernels/attention/policy.hpp"
#include "kiln/kernels/gpu_limits.hpp"

namespace kiln::gpu {

template <class Tuning>
struct AttentionPolicy : kiln::detail::AttentionPolicy<Tuning, DeviceKind::gpu> {
  using Base = kiln::detail::AttentionPolicy<Tuning, DeviceKind::gpu>;
  using Site = typename Base::Site;

 protected:
  // The sums of a block's warps must fit in static shared memory.
  static constexpr bool has_teams(const Tuning& t) {
    return t.warps >= 1 && t.warps <= 16 && t.heads >= 1 && t.heads <= 8 && t.warps * t.heads <= 32 &&
           t.unroll >= 1 && t.unroll <= flash::smallest_team && (t.unroll & (t.unroll - 1)) == 0;
  }

  static constexpr bool is_sensible(const Tuning& t, const Site& site) {
    return Base::has_full_passes(t, site) &&
           flash::registers_for(t.heads, t.unroll) <= least(232, 2048 / t.warps);
  }

  static constexpr Stage walk_stage(const Tuning& t, const Site& site, i64 y, i64 z) {
    return {.grid = {static_cast<u32>(flash::head_blocks(site.problem, t.heads)), static_cast<u32>(y),
                     static_cast<u32>(z)},
            .block = {static_cast<u32>(t.warps * warp_size_at(site))}};
  }
};

struct Incremental : AttentionPolicy<IncrementalTuning> {
  static constexpr std::string_view name = "incremental";
  static constexpr Source source{.header = "kernel_templates/gpu/attention/incremental.cuh",
                                 .code = "kiln::gpu::IncrementalCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16), axis<&Tuning::heads>(1, 2, 3, 4, 5, 6, 7, 8),
                axis<&Tuning::unroll>(1, 2, 4, 8));
  static constexpr bool row_invariant = true;

  template <class Quant, Tuning T, class Shape>
  using Code = IncrementalCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return has_teams(t);
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_sensible(t, site);
  }

  // Heads share their loads only as far as that leaves a block for each multiprocessor.
  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    const i64 spare = site.extent * site.problem.heads / most(site.limits.compute_units, 1);
    const int heads = heads_per_pass(site, static_cast<int>(least<i64>(most<i64>(spare, 1), 8)));
    return {.warps = heads > 4 ? 4 : 8, .heads = heads, .unroll = heads > 4 ? 2 : 4};
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(walk_stage(t, site, site.extent, 1));
  }
};

// The kernels that walk splits of the context in tiles, and merge them.
template <class Tuning>
struct SplitAttentionPolicy : AttentionPolicy<Tuning> {
  using Base = AttentionPolicy<Tuning>;
  using Site = typename Base::Site;

  // In a short context, a second launch costs more than splitting saves.
  template <class Quant>
  static constexpr bool preferred(const Site& site) {
    return attention::most_tokens(site.problem) > 256;
  }

 protected:
  template <class More>
  static constexpr auto axes_with(More more) {
    return make_axes(axis<&Tuning::warps>(2, 4, 8), axis<&Tuning::heads>(1, 2, 3, 4, 5, 6, 7, 8),
                     axis<&Tuning::unroll>(1, 2, 4, 8), axis<&Tuning::steps>(2, 4, 8), more);
  }

  // A tile's weights share static shared memory with the sums.
  static constexpr bool has_tiles(const Tuning& t) {
    return Base::has_teams(t) && t.steps >= 1 && t.steps <= 8 &&
           t.warps * t.heads * t.unroll * t.steps <= 768;
  }

  // The most `values` on an axis that give no more than one wave of blocks, and each block two steps.
  template <class Values>
  static constexpr int runs_for(const Tuning& t, const Site& site, i64 sequences, i64 tokens,
                                const Values& values) {
    const i64 wave = static_cast<i64>(site.limits.compute_units) *
                     flash::resident_blocks(t.warps, t.heads, t.unroll, site.problem.page_size != 0);
    const i64 step = flash::step_tokens(flash::Tiling{t.warps, t.heads, t.unroll, t.steps},
                                        site.problem.head_size, warp_size_at(site));
    const i64 limit =
        least(wave / (sequences * flash::head_blocks(site.problem, t.heads)), tokens / (2 * step));
    i64 runs = values.front();
    for (const i64 value : values) runs = value <= limit ? value : runs;
    return static_cast<int>(runs);
  }

  static constexpr Stage merge_stage(const Site& site) {
    return {.grid = {static_cast<u32>(site.problem.heads), static_cast<u32>(site.extent),
                     flash::merge_blocks(site.problem, warp_size_at(site))},
            .block = {flash::merge_warps * static_cast<u32>(warp_size_at(site))}};
  }

  static constexpr std::size_t room_for(const Site& site, i64 partials) {
    return static_cast<std::size_t>(4 * partials * site.problem.heads * flash::partial_floats(site.problem));
  }
};

struct MultiWarp : SplitAttentionPolicy<MultiWarpTuning> {
  static constexpr std::string_view name = "multi_warp";
  static constexpr Source source{.header = "kernel_templates/gpu/attention/multi_warp.cuh",
                                 .code = "kiln::gpu::MultiWarpCode"};
  static constexpr auto splits_axis =
      axis<&Tuning::splits>(1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256);
  static constexpr auto axes = axes_with(splits_axis);

  template <class Quant, Tuning T, class Shape>
  using Code = MultiWarpCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return has_tiles(t) && t.splits >= 1;
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_sensible(t, site) && uses_all_splits(t, site);
  }

  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    Tuning t{.heads = heads_per_pass(site, 8)};
    t.splits = runs_for(t, site, most<i64>(site.extent, 1), attention::most_tokens(site.problem),
                        splits_axis.values);
    return t;
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const int splits = attention::splits_allowed(site.problem, site.extent, t.splits);
    return Plan{}.then(walk_stage(t, site, site.extent, splits)).then(merge_stage(site));
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return room_for(site, attention::most_partials(site.problem, site.extent));
  }
};

struct BatchedAttention : SplitAttentionPolicy<BatchedAttentionTuning> {
  static constexpr std::string_view name = "batched";
  static constexpr Source source{.header = "kernel_templates/gpu/attention/batched.cuh",
                                 .code = "kiln::gpu::BatchedAttentionCode"};
  static constexpr auto shares_axis = axis<&Tuning::shares>(8, 16, 24, 32, 48, 64, 96, 128, 192, 256);
  static constexpr auto axes = axes_with(shares_axis);

  template <class Quant, Tuning T, class Shape>
  using Code = BatchedAttentionCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool valid(const Tuning& t) {
    return has_tiles(t) && t.shares >= 1 && t.shares <= attention::split_budget;
  }

  template <class Quant>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_sensible(t, site) && site.extent > 1;
  }

  template <class Quant>
  static constexpr Tuning start(const Site& site) {
    Tuning t{.heads = heads_per_pass(site, 8)};
    t.shares = runs_for(t, site, 1, site.extent * attention::most_tokens(site.problem), shares_axis.values);
    return t;
  }

  template <class Quant>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(walk_stage(t, site, t.shares + site.extent, 1)).then(merge_stage(site));
  }

  template <class Quant>
  static constexpr std::size_t workspace(const Site& site) {
    return room_for(site, attention::split_budget + site.extent);
  }
};

// In order of preference.
using AttentionKernels = Kernels<BatchedAttention, MultiWarp, Incremental>;

}  // namespace kiln::gpu
