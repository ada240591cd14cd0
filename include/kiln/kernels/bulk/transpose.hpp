// The built-in kernels for transpose.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/transpose.hpp"
#include "kernel_templates/gpu/transpose.cuh"
#include "kiln/kernels/bulk/gpu_flat.hpp"
#include "kiln/operations/transpose_signature.hpp"

namespace kiln {
namespace detail {

// Whether a permutation changes the innermost axis, and so turns matrices of single elements.
constexpr bool turns_elements(const TransposeProblem& problem) {
  return bulk::elements_of(problem, 1) != 0 && !bulk::keeps_runs(bulk::walk_of(problem, 1));
}

constexpr bulk::Planes planes_at(const Site<TransposeProblem>& site) {
  return bulk::Planes::of(bulk::walk_of(site.problem, site.extent));
}

// Whether a matrix fills over half of a block, along each side that is above the smallest.
constexpr bool fills_block(const bulk::Planes& planes, int rows, int columns, int smallest) {
  return (rows <= smallest || rows < 2 * planes.rows.size) &&
         (columns <= smallest || columns < 2 * planes.columns.size);
}

}  // namespace detail

namespace cpu {

struct TransposeDirect : detail::CpuBulk<TransposeSignature, TransposeTuning> {
  static constexpr std::string_view name = "direct";
  static constexpr Source source{"kernel_templates/cpu/transpose.hpp", "kiln::cpu::DirectTransposeCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::rows>(16, 32, 64, 128, 256, 1024), axis<&Tuning::columns>(16, 32, 64, 128, 256),
                axis<&Tuning::prefetch>(0, 128, 256, 1024), axis<&Tuning::stream>(false, true));

  template <class Type, Tuning T, class Shape>
  using Code = DirectTransposeCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return t.prefetch >= 0 && t.rows > 0 && t.rows * bytes_of(Type::element) % 64 == 0 && t.columns > 0 &&
           t.columns % 16 == 0;
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const bool has_blocks =
        !bulk::has_long_runs(kiln::bulk::walk_of(site.problem, site.extent), Type::element);
    const bool only_copies = has_blocks && !detail::turns_elements(site.problem);
    return (has_blocks ? detail::fills_block(detail::planes_at(site), t.rows, t.columns, 32)
                       : t.rows == 32 && t.columns == 32) &&
           (t.prefetch == 0 || (may_prefetch(bytes<Type>(site)) && !only_copies)) &&
           (!t.stream || (may_stream(bytes<Type>(site)) && !only_copies));
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const bool is_large = should_stream(bytes<Type>(site));
    if (!detail::turns_elements(site.problem)) return {32, 32, 0, is_large};
    // Tiles stream only if y's rows are whole cache lines. Else they are best written along y.
    const i64 rows = detail::planes_at(site).rows.size;
    if (is_large && rows * bytes_of(Type::element) % 64 == 0) return {32, 32, 256, true};
    const int tall = rows > 512 ? 1024 : rows > 128 ? 256 : rows > 64 ? 128 : rows > 32 ? 64 : 32;
    return {tall, 16, bytes<Type>(site) >= 4 << 20 ? 128 : 0, false};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& /*tuning*/, const Site& site) {
    return plan_for(1, 3.0 * static_cast<double>(bytes<Type>(site)), bytes<Type>(site));
  }

 protected:
  template <class Type>
  static constexpr i64 bytes(const Site& site) {
    return kiln::bulk::elements_of(site.problem, site.extent) * bytes_of(Type::element);
  }
};

struct TransposeBuffered : TransposeDirect {
  static constexpr std::string_view name = "buffered";
  static constexpr Source source{"kernel_templates/cpu/transpose.hpp", "kiln::cpu::BufferedTransposeCode"};

  template <class Type, Tuning T, class Shape>
  using Code = BufferedTransposeCode<Type, T, Shape>;

  // The buffer is on the stack.
  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    return TransposeDirect::valid<Type>(t) && i64{t.rows} * t.columns * bytes_of(Type::element) <= 64 << 10;
  }

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return detail::turns_elements(site.problem);
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const bool is_large = should_stream(bytes<Type>(site));
    Tuning t = {32, 32, is_large ? 256 : 0, is_large};
    while (t.rows < 256 && t.rows < detail::planes_at(site).rows.size) t.rows *= 2;
    return t;
  }
};

}  // namespace cpu

namespace gpu {

struct TransposeTiled : detail::GpuBulk<TransposeSignature, TiledTransposeTuning> {
  static constexpr std::string_view name = "tiled";
  static constexpr Source source{"kernel_templates/gpu/transpose.cuh", "kiln::gpu::TiledTransposeCode"};
  static constexpr auto axes =
      make_axes(axis<&Tuning::warps>(2, 4, 8, 16), axis<&Tuning::rows>(32, 64, 128),
                axis<&Tuning::columns>(32, 64, 128), axis<&Tuning::width>(1, 2, 4, 8));

  template <class Type, Tuning T, class Shape>
  using Code = TiledTransposeCode<Type, T, Shape>;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    const int threads = t.warps * min_warp_size;
    return GpuBulk::valid<Type>(t) && is_power_of_two(t.rows, 256) && is_power_of_two(t.columns, 256) &&
           least(t.rows, t.columns) >= shared_banks && t.rows * t.columns <= least(8192, 32 * threads) &&
           t.rows * t.columns >= threads * t.width;
  }

  template <class Type>
  static constexpr bool handles(const Site& site) {
    return detail::turns_elements(site.problem);
  }

  template <class Type>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const auto planes = detail::planes_at(site);
    return detail::fills_block(planes, t.rows, t.columns, shared_banks) &&
           t.rows * t.columns >= t.warps * warp_size_at(site) * t.width &&
           (planes.rows.size % t.width == 0 || planes.columns.size % t.width == 0);
  }

  template <class Type>
  static constexpr bool preferred(const Site& site) {
    return least(detail::planes_at(site).rows.size, detail::planes_at(site).columns.size) > 8;
  }

  template <class Type>
  static constexpr Tuning start(const Site& site) {
    const auto planes = detail::planes_at(site);
    const int width = least(width_for<Type>(planes.rows.size), width_for<Type>(planes.columns.size));
    const int rows = enough(planes.rows.size, 32, 64);
    const int columns = enough(planes.columns.size, 32, 64);
    return {most(rows * columns / (16 * warp_size_at(site)), 2), rows, columns, width};
  }

  template <class Type>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const auto planes = detail::planes_at(site);
    const i64 tiles = ceil_div(planes.rows.size, t.rows) * ceil_div(planes.columns.size, t.columns);
    return Plan{}.then(stage_of(planes.count() * tiles, t.warps * warp_size_at(site)));
  }
};

struct TransposeGather : detail::GpuFlat<TransposeSignature> {
  static constexpr std::string_view name = "gather";
  static constexpr Source source{"kernel_templates/gpu/transpose.cuh", "kiln::gpu::GatherTransposeCode"};

  template <class Type, Tuning T, class Shape>
  using Code = GatherTransposeCode<Type, T, Shape>;
};

}  // namespace gpu

using TransposeKernels =
    Kernels<gpu::TransposeTiled, gpu::TransposeGather, cpu::TransposeDirect, cpu::TransposeBuffered>;

}  // namespace kiln
