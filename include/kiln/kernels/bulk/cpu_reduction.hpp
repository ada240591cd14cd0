// The CPU policies of reduction.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/reduction.hpp"
#include "kiln/kernels/bulk/lines.hpp"

namespace kiln::cpu {

struct ReductionLines : detail::CpuBulk<ReductionSignature, LinesTuning> {
  static constexpr std::string_view name = "lines";
  static constexpr Source source{"kernel_templates/cpu/reduction.hpp", "kiln::cpu::LinesCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::rows>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 4, 8),
                axis<&Tuning::prefetch>(0, 2048, 8192), axis<&Tuning::columns>(64, 256, 1024, 4096),
                axis<&Tuning::parts>(1));

  template <class Type, Tuning T, class Shape>
  using Code = LinesCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return CpuBulk::valid<Type>(t) && t.rows >= 1 && t.rows * t.unroll <= 16 && t.columns > 0 &&
           t.columns <= 4096 && t.columns % 16 == 0 && t.parts == 1;
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const auto lines = detail::lines_at(site);
    const i64 length = lines.length / t.parts;
    const bool fills_steps = lines.inner == 1
                                 ? t.unroll == 1 || t.unroll * site.limits.vector_bytes <= 4 * length
                                 : t.unroll == 1 && (t.rows == 1 || t.rows <= length);
    return fills_steps && (t.columns == 64 || t.columns < 4 * lines.inner) &&
           (t.prefetch == 0 || may_prefetch(bytes<Type>(lines)));
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const auto lines = detail::lines_at(site);
    Tuning t{.rows = 8, .unroll = 1, .prefetch = prefetch_for(bytes<Type>(lines)), .columns = 64};
    if (lines.inner == 1) t.unroll = t.prefetch == 0 ? 4 : 2;
    if (t.prefetch == 0) t.rows = lines.inner == 1 ? 2 : 4;
    while (t.columns < 4096 && t.columns < lines.inner) t.columns *= 4;
    return t;
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const auto lines = detail::lines_at(site);
    return plan_for(t.parts == 1 ? 1 : 2, 4.0 * static_cast<double>(lines.outputs() * (lines.length + 1)),
                    lines.outer * lines.parts(t.parts) * ceil_div(lines.inner, t.columns));
  }

 private:
  template <class Type>
  static constexpr i64 bytes(const kiln::bulk::Lines& lines) {
    return lines.outputs() * lines.length * bytes_of(Type::element);
  }
};

struct ReductionSplit : detail::InParts<ReductionLines> {
  static constexpr std::string_view name = "split";
  static constexpr auto axes =
      make_axes(axis<&Tuning::rows>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 4, 8),
                axis<&Tuning::prefetch>(0, 2048, 8192), axis<&Tuning::columns>(64, 256, 1024, 4096),
                axis<&Tuning::parts>(2, 4, 16, 64, 256));

  // Whole lines would leave over a quarter of the threads' time idle.
  template <class Type>
  static constexpr bool preferred(const Site& site) {
    const auto lines = detail::lines_at(site);
    const i64 strips = lines.outer * ceil_div(lines.inner, 4096);
    return 4 * strips < 3 * round_up(strips, site.limits.compute_units) &&
           lines.outputs() * lines.length >= 1 << 17;
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    Tuning t = ReductionLines::start<Type>(site);
    const int threads = site.limits.compute_units;
    t.parts = threads <= 2                    ? 2
              : threads == 4                  ? 4
              : threads <= 8 || threads == 16 ? 16
              : threads <= 32                 ? 64
                                              : 256;
    return t;
  }
};

struct ReductionLanes : detail::CpuBulk<ReductionSignature, LaneRowsTuning> {
  static constexpr std::string_view name = "lanes";
  static constexpr Source source{"kernel_templates/cpu/reduction.hpp", "kiln::cpu::LaneLinesCode"};
  static constexpr auto axes = make_axes(axis<&Tuning::prefetch>(0, 2048, 8192));

  template <class Type, Tuning T, class Shape>
  using Code = LaneLinesCode<Type, T, Shape>;

  // With axis 0, the length changes from launch to launch.
  template <class Type>
  static constexpr bool handles(const Site& site) {
    const auto lines = detail::lines_at(site);
    return site.problem.axis != 0 && lines.inner == 1 && lines.length <= longest_lane_line;
  }

  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return detail::lines_at(site).length <= i64{2} * site.limits.vector_bytes &&
           detail::lines_at(site).outer >= 4;
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    const auto lines = detail::lines_at(site);
    return plan_for(1, 8.0 * static_cast<double>(lines.outer * (lines.length + 4)), lines.outer);
  }
};

}  // namespace kiln::cpu
