// GPU matmul on tensor cores: in 8-bit integers for quantized weights, and in 16 bits for dense ones.
#pragma once

#include <cstddef>
#include <limits>
#include <string_view>

#include "kernel_templates/gpu/matmul/tensor/half.cuh"
#include "kernel_templates/gpu/matmul/tensor/int8.cuh"
#include "kiln/kernels/matmul/gpu_tiles.hpp"

namespace kiln::detail {

// All that depends on the quant type through its Unit alone.
struct TensorRules : TileKernel<gpu::TensorTuning> {
  static constexpr auto axes = make_axes(
      axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::split>(1, 2, 4, 8), axis<&Tuning::rows>(16, 32, 48, 64),
      axis<&Tuning::columns>(8, 16, 32, 64, 128), axis<&Tuning::depth>(1, 2, 4),
      axis<&Tuning::buffers>(1, 2, 3, 4), axis<&Tuning::parts>(1, 2, 4, 8));

 protected:
  static constexpr bool is_valid(const Tuning& t, gpu::Unit unit) {
    if (!are_powers_of_two({t.warps, t.split, t.columns, t.parts}) || t.depth < 1 || t.buffers < 1)
      return false;
    if (t.rows < 1 || t.rows % gpu::mma_rows != 0) return false;
    if (t.columns < gpu::mma_columns || t.columns > gpu::max_tensor_columns) return false;
    // Beyond these a thread's registers spill.
    if (t.warps * t.split > 8 || t.rows * t.columns > 2048 || t.parts > gpu::max_tensor_parts) return false;
    const gpu::TensorLayout layout(t, unit);
    return layout.pitch <= 16 * layout.threads;
  }

  static constexpr bool is_useful(const Tuning& t, gpu::Unit unit, const Site& site) {
    const gpu::TensorLayout layout(t, unit);
    const i64 units = ceil_div(site.problem.k, unit.weights);
    const i64 steps = ceil_div(units, layout.step_units);
    return is_filled(t.columns, most<i64>(site.extent, gpu::mma_columns)) &&
           is_filled(layout.block_rows, most<i64>(site.problem.n, gpu::mma_rows)) &&
           is_filled(layout.step_units, units) && t.parts <= steps &&
           t.buffers <= ceil_div(steps, t.parts) + 1 &&
           gpu::parts_at(t.parts, site.extent, site.problem.n) == t.parts &&
           layout.shared_bytes <= site.limits.max_shared_bytes;
  }

  static constexpr Plan product_plan(Stage prepare, const Tuning& t, gpu::Unit unit, const Site& site) {
    const gpu::TensorLayout layout(t, unit);
    const int parts = gpu::parts_at(t.parts, site.extent, site.problem.n);
    Stage product = tile_stage(site, layout.block_rows, t.columns, t.warps * t.split, layout.shared_bytes);
    product.grid.z *= static_cast<u32>(parts);
    const Plan plan = Plan{}.then(prepare).then(product);
    if (t.parts == 1) return plan;
    const Dim3 outputs{static_cast<u32>(site.extent),
                       static_cast<u32>(ceil_div(site.problem.n, gpu::adding_threads))};
    return plan.then({.grid = parts > 1 ? outputs : Dim3{0}, .block = {gpu::adding_threads}});
  }

  // The useful tuning with the lowest estimate().
  static constexpr Tuning choose(gpu::Unit unit, const Site& site) {
    Tuning best{.warps = 1, .buffers = 1};
    if (!is_plain(site.problem)) return best;  // no estimate holds for an empty one
    double lowest = std::numeric_limits<double>::max();
    const int widest = covering(site.extent, gpu::mma_columns, 64);
    const int depths = unit.weights < 256 ? 3 : 1;
    for (int number = 0; number < 1024 * depths; ++number) {
      const Tuning t{.warps = 1 << (number & 3),
                     .split = 1 << (number >> 2 & 3),
                     .rows = gpu::mma_rows << (number >> 4 & 1),
                     .columns = widest >> (number >> 5 & 1),
                     .depth = 1 << (number >> 10),
                     .buffers = 1 + (number >> 6 & 3),
                     .parts = 1 << (number >> 8 & 3)};
      if (!is_valid(t, unit) || !is_useful(t, unit, site)) continue;
      const double cycles = estimate(t, unit, site);
      if (cycles >= lowest) continue;
      lowest = cycles;
      best = t;
    }
    return best;
  }

 private:
  // The cycles of the busiest multiprocessor, from round figures for NVIDIA's GPUs. It only ranks tunings.
  static constexpr double estimate(const Tuning& t, gpu::Unit unit, const Site& site) {
    constexpr double memory_latency = 700;
    constexpr double launch = 3000;
    constexpr double cache_rate = 32;  // bytes a cycle
    constexpr double memory_rate = 14;
    const gpu::TensorLayout layout(t, unit);
    const i64 m = most<i64>(site.extent, 1);
    const i64 column_blocks = ceil_div(m, t.columns);
    const i64 blocks = ceil_div(ceil_div(site.problem.n, layout.block_rows) * column_blocks * t.parts,
                                multiprocessors(site));
    const i64 steps = ceil_div(site.problem.k, i64{unit.weights} * layout.step_units * t.parts);
    const i64 by_registers = (t.rows * t.columns <= 256 ? 512 : 256) / layout.threads;
    const i64 resident =
        least(least<i64>(blocks, site.limits.max_shared_bytes / layout.shared_bytes), by_registers);

    // For each 32 weights: decoding a fragment of weights, loading one of x, and each product of two.
    const int per_group = t.rows / 16 * 20 + t.columns / 8 * 4 + t.rows * t.columns / 128 * 12;
    const int instructions = 80 + t.depth * unit.weights / 32 * per_group;
    const int warps = t.warps * t.split;
    const auto turns = static_cast<double>(blocks * steps);
    const double issue =
        turns * warps * instructions / least(0.4 * static_cast<double>(resident * warps), 3.0);
    const double traffic = turns * most(layout.buffer_bytes / cache_rate,
                                        layout.block_rows * (layout.step_units * unit.bytes + 32) /
                                            memory_rate / static_cast<double>(column_blocks));
    const auto waves = static_cast<double>(ceil_div(blocks, resident));
    const bool overlaps = t.buffers > 1 && site.limits.arch >= 80;
    const double waits = waves * memory_latency * static_cast<double>(steps) / (overlaps ? t.buffers - 1 : 1);
    const double longest = overlaps ? most(most(issue, traffic), waits) : most(issue, traffic) + waits;
    const double adding =
        launch + static_cast<double>(8 * t.parts * m * site.problem.n) / cache_rate / multiprocessors(site);
    // Nothing hides the first step's copies and the last step's arithmetic.
    const double ends = least(issue, traffic) / static_cast<double>(steps * resident);
    return longest + ends + (issue + traffic + waits) / 8 + waves * memory_latency +
           (t.parts > 1 ? adding : 0);
  }
};

template <template <class> class Math>
struct TensorKernel : TensorRules {
  template <class Q, Tuning T, class Shape>
  using Code = gpu::TensorCode<Q, Math<Q>, T, Shape>;

  template <class Q>
  static constexpr bool valid(const Tuning& tuning) {
    return is_valid(tuning, Math<Q>::unit());
  }

  template <class Q>
  static constexpr bool fits(const Tuning& tuning, const Site& site) {
    return gpu::has_tensor_cores(site) && is_useful(tuning, Math<Q>::unit(), site);
  }

  // A fragment has 8 columns, and these kernels take as long for one.
  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return site.extent > 4;
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    return choose(Math<Q>::unit(), site);
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    const Stage prepare{folded_grid(site.extent, Math<Q>::prepare_blocks(site.problem.k)),
                        {Math<Q>::prepare_threads}};
    return product_plan(prepare, tuning, Math<Q>::unit(), site);
  }

  template <class Q>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(
        gpu::TensorScratch(Math<Q>::unit(), site.extent, site.problem.n, site.problem.k).bytes);
  }
};

}  // namespace kiln::detail

namespace kiln::gpu {

struct TensorCore : detail::TensorKernel<Int8Math> {
  static constexpr std::string_view name = "tensor_core";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/tensor/int8.cuh",
                                 .code = "kiln::gpu::TensorCoreCode"};
  static constexpr Precision precision = Precision::int8;

  template <class Q>
  static constexpr bool supports = SignedByteCodes<Q>;
};

struct TensorCoreF16 : detail::TensorKernel<HalfMath> {
  static constexpr std::string_view name = "tensor_core_f16";
  static constexpr Source source{.header = "kernel_templates/gpu/matmul/tensor/half.cuh",
                                 .code = "kiln::gpu::TensorCoreF16Code"};
  static constexpr Precision precision = Precision::f16;

  template <class Q>
  static constexpr bool supports = DenseQuant<Q> && block_bytes<Q> == 2;

  // Before sm_80, BF16 products are worked out with shuffles.
  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return TensorKernel::preferred<Q>(site) && (Q::element == Element::f16 || site.limits.arch >= 80);
  }
};

}  // namespace kiln::gpu
