// The GPU policies of softmax and layernorm, apart from where their code is.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/bulk/rows.cuh"
#include "kiln/kernels/bulk/policy.hpp"

namespace kiln::detail {

template <class Signature, class Codes>
struct GpuBatchedRows : GpuBulk<Signature, gpu::BatchedRowsTuning> {
  using Base = GpuBulk<Signature, gpu::BatchedRowsTuning>;
  using Site = typename Base::Site;
  using Tuning = gpu::BatchedRowsTuning;

  static constexpr std::string_view name = "batched";
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(1, 2, 4, 8, 16, 32),
                axis<&Tuning::width>(1, 2, 4, 8), axis<&Tuning::held>(1, 2, 3, 4, 6, 8, 16));

  template <class Type, Tuning T, class Shape>
  using Code = typename Codes::template Batched<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return Base::template valid<Type>(t) && Base::is_power_of_two(t.lanes, gpu::min_warp_size);
  }

  // The row fills the team's registers, or over half of them.
  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const i64 n = most<i64>(site.problem.n, 1);
    const i64 capacity = i64{t.lanes} * t.width * t.held;
    return n % t.width == 0 && n <= capacity && capacity < 2 * n &&
           (t.warps == 1 || t.warps * gpu::warp_size_at(site) / t.lanes < 2 * site.extent);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const int width = Base::template width_for<Type>(most<i64>(site.problem.n, 1));
    const i64 pieces = site.problem.n / width;
    const int lanes = Base::enough(ceil_div(pieces, 2), 1, gpu::min_warp_size);
    const i64 held = most<i64>(ceil_div(pieces, lanes), 1);
    return {Base::enough(site.extent * lanes / gpu::warp_size_at(site), 1, 4), lanes, width,
            held <= 4   ? static_cast<int>(held)
            : held <= 6 ? 6
                        : Base::enough(held, 8, 16)};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const int threads = t.warps * gpu::warp_size_at(site);
    return Plan{}.then(Base::stage_of(ceil_div(site.extent, threads / t.lanes), threads));
  }
};

template <class Signature, class Codes>
struct GpuVectorizedRows : GpuBulk<Signature, gpu::RowsTuning> {
  using Base = GpuBulk<Signature, gpu::RowsTuning>;
  using Site = typename Base::Site;
  using Tuning = gpu::RowsTuning;

  static constexpr std::string_view name = "vectorized";
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16, 32), axis<&Tuning::width>(1, 2, 4, 8),
                axis<&Tuning::held>(1, 2, 3, 4, 6, 8, 16));

  template <class Type, Tuning T, class Shape>
  using Code = typename Codes::template Vectorized<Type, T, Shape>;

  // A row is read again only by a large block.
  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const i64 n = site.problem.n;
    return n % t.width == 0 && (t.warps * t.held == 1 || capacity_of(t, gpu::warp_size_at(site)) < 2 * n) &&
           (n <= capacity_of(t, gpu::warp_size_at(site)) || t.warps >= 8);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const int width = Base::template width_for<Type>(site.problem.n);
    const i64 rounds = ceil_div(site.problem.n, i64{gpu::warp_size_at(site)} * width);
    const int warps = Base::enough(ceil_div(rounds * width, 16), 1, 16);
    // Each element may need a mask of lanes, and AMD's scalar registers hold few of 64.
    const int most_held = 1024 / gpu::warp_size_at(site);
    return {warps, width, Base::enough(ceil_div(rounds, warps), 1, least(16, most_held / width))};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return Plan{}.then(Base::stage_of(site.extent, t.warps * gpu::warp_size_at(site)));
  }

 protected:
  static constexpr i64 capacity_of(const Tuning& t, int warp) {
    return i64{t.warps} * warp * t.width * t.held;
  }
};

template <class Signature, class Codes>
struct GpuSplitRows : GpuVectorizedRows<Signature, Codes> {
  using Base = GpuVectorizedRows<Signature, Codes>;
  using Site = typename Base::Site;
  using Tuning = gpu::RowsTuning;

  static constexpr std::string_view name = "split";

  template <class Type, Tuning T, class Shape>
  using Code = typename Codes::template Split<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return Base::template valid<Type>(t) && Base::capacity_of(t, gpu::min_warp_size) >= bulk::Cuts::shortest;
  }

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return site.problem.n > 8192;
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return site.problem.n % t.width == 0 && Base::capacity_of(t, gpu::warp_size_at(site)) < site.problem.n;
  }

  // A row that one block cannot hold would be read three times, and here is read twice.
  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return site.problem.n > Base::capacity_of(Base::template start<Type>(site), gpu::warp_size_at(site));
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const int width = Base::template width_for<Type>(site.problem.n);
    return {8, width, least(8, 16 / width)};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const Stage stage = Base::stage_of(
        site.extent * bulk::Cuts::of(site.problem.n, Base::capacity_of(t, gpu::warp_size_at(site))).count,
        t.warps * gpu::warp_size_at(site));
    return Plan{}.then(stage).then(stage);
  }

  template <class Type>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(bulk::Cuts::workspace_bytes(site.extent, site.problem.n));
  }
};

}  // namespace kiln::detail
