// The CPU policies of softmax and layernorm, apart from where their code is.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/bulk/rows.hpp"
#include "kiln/kernels/bulk/policy.hpp"

namespace kiln::detail {

template <class Signature, class Tuning>
struct CpuRows : CpuBulk<Signature, Tuning> {
  using Site = kiln::Site<typename Signature::Problem>;

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    bool is_of_use = t.prefetch == 0 || CpuRows::may_prefetch(bytes<Type>(site));
    if constexpr (requires { t.stream; }) {
      const i64 vectors = site.problem.n * 4 / site.limits.vector_bytes;
      is_of_use = is_of_use && (t.unroll == 1 || t.unroll <= vectors) &&
                  (!t.stream || (CpuRows::may_stream(bytes<Type>(site)) && vectors >= 2));
    }
    return is_of_use;
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    Tuning t;
    t.prefetch = CpuRows::prefetch_for(bytes<Type>(site));
    if constexpr (requires { t.stream; }) {
      while (t.unroll > 1 && t.unroll * site.limits.vector_bytes > 4 * site.problem.n) t.unroll /= 2;
      t.stream = CpuRows::should_stream(bytes<Type>(site)) && site.problem.n >= 512;
    }
    return t;
  }

 protected:
  template <class Type>
  static constexpr i64 bytes(const Site& site) {
    return site.extent * site.problem.n * bytes_of(Type::element);
  }

  static constexpr Plan plan_of(int stages, const Site& site, i64 items) {
    return CpuRows::plan_for(stages, 12.0 * static_cast<double>(site.extent * site.problem.n), items);
  }
};

template <class Signature, class Codes>
struct CpuWholeRows : CpuRows<Signature, cpu::RowsTuning> {
  using Site = kiln::Site<typename Signature::Problem>;
  using Tuning = cpu::RowsTuning;

  static constexpr std::string_view name = "rows";
  static constexpr auto axes =
      make_axes(axis<&Tuning::unroll>(1, 2, 4, 8), axis<&Tuning::prefetch>(0, 2048, 8192),
                axis<&Tuning::stream>(false, true));

  template <class Type, Tuning T, class Shape>
  using Code = typename Codes::template Whole<Type, T, Shape>;

  template <class Type>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    return CpuWholeRows::plan_of(1, site, site.extent);
  }
};

template <class Signature, class Codes>
struct CpuLaneRows : CpuRows<Signature, cpu::LaneRowsTuning> {
  using Site = kiln::Site<typename Signature::Problem>;
  using Tuning = cpu::LaneRowsTuning;

  static constexpr std::string_view name = "lanes";
  static constexpr auto axes = make_axes(axis<&Tuning::prefetch>(0, 2048, 8192));

  template <class Type, Tuning T, class Shape>
  using Code = typename Codes::template InLanes<Type, T, Shape>;

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return site.problem.n <= cpu::longest_lane_row;
  }

  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return site.problem.n <= site.limits.vector_bytes / 2 && site.extent >= 4;
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    return CpuLaneRows::plan_of(1, site, site.extent);
  }
};

template <class Signature, class Codes>
struct CpuSplitRows : CpuRows<Signature, cpu::SplitRowsTuning> {
  using Site = kiln::Site<typename Signature::Problem>;
  using Tuning = cpu::SplitRowsTuning;

  static constexpr std::string_view name = "split";
  static constexpr auto axes =
      make_axes(axis<&Tuning::stretch>(1024, 4096, 16384), axis<&Tuning::unroll>(2, 4, 8),
                axis<&Tuning::prefetch>(0, 2048, 8192), axis<&Tuning::stream>(false, true));

  template <class Type, Tuning T, class Shape>
  using Code = typename Codes::template Split<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return CpuBulk<Signature, Tuning>::template valid<Type>(t) && t.stretch >= bulk::Cuts::shortest;
  }

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return site.problem.n >= 16384;
  }

  // Whole rows would leave over a quarter of the threads' time idle.
  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return 4 * site.extent < 3 * round_up(site.extent, site.limits.compute_units);
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return CpuSplitRows::plan_of(2, site, site.extent * bulk::Cuts::of(site.problem.n, t.stretch).count);
  }

  template <class Type>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(bulk::Cuts::workspace_bytes(site.extent, site.problem.n));
  }
};

}  // namespace kiln::detail
