// The GPU policies of reduction.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/reduction.cuh"
#include "kiln/kernels/bulk/lines.hpp"

namespace kiln {
namespace detail {

template <class Tuning>
struct GpuReduction : GpuBulk<ReductionSignature, Tuning> {
 protected:
  // `blocks` take each part of all lines.
  static constexpr Plan plan_in_parts(const Tuning& t, const kiln::Site<ReductionProblem>& site, i64 blocks) {
    const bulk::Lines lines = lines_at(site);
    const i64 parts = lines.parts(t.parts);
    const Plan first = Plan{}.then(GpuReduction::stage_of(blocks * parts, t.warps * gpu::warp_size_at(site)));
    const i64 merging =
        parts == 1 ? 0 : ceil_div(lines.outputs() * gpu::warp_size_at(site), gpu::merging_threads);
    return t.parts == 1 ? first : first.then(GpuReduction::stage_of(merging, gpu::merging_threads));
  }

  // As many parts as fill the device, if each still has `shortest` steps along its line.
  static constexpr int parts_for(const bulk::Lines& lines, i64 blocks, i64 shortest) {
    int parts = 4;
    while (parts < bulk::Lines::most_parts && parts * blocks < 2 * GpuReduction::enough_blocks &&
           lines.length / (i64{4} * parts) >= shortest && lines.parts(4 * parts) == i64{4} * parts) {
      parts *= 4;
    }
    return parts;
  }
};

}  // namespace detail

namespace gpu {

struct ReductionBatched : detail::GpuBulk<ReductionSignature, BatchedLinesTuning> {
  static constexpr std::string_view name = "batched";
  static constexpr Source source{"kernel_templates/gpu/reduction.cuh", "kiln::gpu::BatchedLinesCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(1, 2, 4, 8, 16, 32),
                axis<&Tuning::width>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 4, 8));

  template <class Type, Tuning T, class Shape>
  using Code = BatchedLinesCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return GpuBulk::valid<Type>(t) && is_power_of_two(t.lanes, min_warp_size);
  }

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return detail::lines_at(site).inner == 1;
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const i64 length = most<i64>(detail::lines_at(site).length, 1);
    const i64 step = i64{t.lanes} * t.width * t.unroll;
    return length % t.width == 0 && step < 2 * length && length <= 32 * step &&
           (t.warps == 1 || t.warps * warp_size_at(site) / t.lanes < 2 * detail::lines_at(site).outer);
  }

  template <class Type>
  static constexpr bool preferred(const Site& site) {
    const auto lines = detail::lines_at(site);
    return lines.length <= (lines.outer >= 16 * enough_blocks ? 4096 : 1024);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const auto lines = detail::lines_at(site);
    const int width = width_for<Type>(most<i64>(lines.length, 1));
    const int lanes = enough(ceil_div(lines.length / width, 2), 1, min_warp_size);
    return {enough(lines.outer * lanes / warp_size_at(site), 1, 4), lanes, width,
            enough(ceil_div(lines.length / width, lanes), 1, 4)};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const int threads = t.warps * warp_size_at(site);
    return Plan{}.then(stage_of(ceil_div(detail::lines_at(site).outer, threads / t.lanes), threads));
  }
};

struct ReductionVectorized : detail::GpuReduction<LinesTuning> {
  static constexpr std::string_view name = "vectorized";
  static constexpr Source source{"kernel_templates/gpu/reduction.cuh", "kiln::gpu::LinesCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16, 32), axis<&Tuning::width>(1, 2, 4, 8),
                axis<&Tuning::unroll>(1, 2, 4, 8), axis<&Tuning::parts>(1));

  template <class Type, Tuning T, class Shape>
  using Code = LinesCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return GpuBulk::valid<Type>(t) && t.parts == 1;
  }

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return detail::lines_at(site).inner == 1;
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const i64 length = detail::lines_at(site).length;
    return length % t.width == 0 &&
           (t.warps * t.unroll * t.parts == 1 ||
            i64{t.warps} * warp_size_at(site) * t.width * t.unroll * t.parts < 2 * length);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const int width = width_for<Type>(detail::lines_at(site).length);
    const i64 rounds = ceil_div(detail::lines_at(site).length, i64{warp_size_at(site)} * width);
    return {enough(ceil_div(rounds, 4), 1, 8), width, enough(rounds, 1, 4)};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return plan_in_parts(t, site, detail::lines_at(site).outer);
  }
};

struct ReductionSplit : detail::InParts<ReductionVectorized> {
  static constexpr std::string_view name = "split";
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(2, 4, 8, 16), axis<&Tuning::width>(1, 2, 4, 8),
                axis<&Tuning::unroll>(1, 2, 4, 8), axis<&Tuning::parts>(4, 16, 64, 256, 1024));

  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return detail::lines_at(site).outer < enough_blocks && detail::lines_at(site).length > 32768;
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const auto lines = detail::lines_at(site);
    const int width = width_for<Type>(lines.length);
    return {8, width, least(4, 16 / width), parts_for(lines, lines.outer, 3072)};
  }
};

struct ReductionColumns : detail::GpuReduction<ColumnsTuning> {
  static constexpr std::string_view name = "columns";
  static constexpr Source source{"kernel_templates/gpu/reduction.cuh", "kiln::gpu::ColumnsCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16), axis<&Tuning::lanes>(1, 2, 4, 8, 16, 32, 64, 128),
                axis<&Tuning::width>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 4, 8), axis<&Tuning::parts>(1));

  template <class Type, Tuning T, class Shape>
  using Code = ColumnsCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return GpuBulk::valid<Type>(t) && is_power_of_two(t.lanes, t.warps * min_warp_size) &&
           has_room(t, min_warp_size) && t.parts == 1;
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const auto lines = detail::lines_at(site);
    const i64 inner = lines.inner == 0 ? 2 : lines.inner;
    const i64 strip = i64{t.lanes} * t.width;
    return has_room(t, warp_size_at(site)) && inner > 1 && inner % t.width == 0 && strip < 2 * inner &&
           strip >= least<i64>(inner, 8) &&
           (t.warps * t.unroll * t.parts == 1 ||
            i64{t.warps} * warp_size_at(site) / t.lanes * t.unroll * t.parts < 2 * lines.length);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const auto lines = detail::lines_at(site);
    const int width = width_for<Type>(lines.inner);
    const int unroll = enough(lines.length, 1, least(4, 16 / width));
    // Where lines are short, threads go side by side instead.
    const int lanes = enough(lines.inner / width, 1, lines.length <= 8 ? 128 : min_warp_size);
    return {enough(lanes * most<i64>(lines.length / (i64{2} * unroll), 1) / min_warp_size, 1,
                   256 / warp_size_at(site)),
            lanes, width, unroll};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    return plan_in_parts(t, site, strips_of(t, site));
  }

 protected:
  // For the block's results in static shared memory.
  static constexpr bool has_room(const Tuning& t, int warp) { return t.warps * warp * t.width <= 4096; }

  static constexpr i64 strips_of(const Tuning& t, const Site& site) {
    return detail::lines_at(site).outer * ceil_div(detail::lines_at(site).inner, i64{t.lanes} * t.width);
  }
};

struct ReductionSplitColumns : detail::InParts<ReductionColumns> {
  static constexpr std::string_view name = "split_columns";
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(2, 4, 8), axis<&Tuning::lanes>(1, 2, 4, 8, 16, 32, 64, 128),
                axis<&Tuning::width>(1, 2, 4, 8), axis<&Tuning::unroll>(2, 4, 8),
                axis<&Tuning::parts>(4, 16, 64, 256, 1024));

  template <class Type>
  static constexpr bool preferred(const Site& site) {
    const Tuning t = ReductionColumns::start<Type>(site);
    return strips_of(t, site) < enough_blocks && detail::lines_at(site).length >= 16 * rows_in_step(t, site);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    Tuning t = ReductionColumns::start<Type>(site);
    t.parts = parts_for(detail::lines_at(site), strips_of(t, site), 2 * rows_in_step(t, site));
    return t;
  }

 private:
  static constexpr i64 rows_in_step(const Tuning& t, const Site& site) {
    return i64{t.warps} * warp_size_at(site) / t.lanes * t.unroll;
  }
};

}  // namespace gpu
}  // namespace kiln
