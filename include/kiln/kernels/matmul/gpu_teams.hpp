// What the policies of the GPU's matrix-vector kernels share: constraints, the launch, and the choice of a
// default.
#pragma once

#include <cstdint>
#include <limits>
#include <numeric>

#include "kernel_templates/gpu/matmul/walk.cuh"
#include "kiln/kernels/gpu_limits.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

template <class Tuning, Precision Arithmetic>
struct TeamKernel : KernelPolicy<MatMulSignature, Tuning, DeviceKind::gpu> {
  using Site = kiln::Site<MatMulProblem>;

  static constexpr Precision precision = Arithmetic;
  static constexpr bool row_invariant = true;

  template <class Q>
  static constexpr bool supports = gpu::Sliceable<Q>;

  template <class Q>
  static constexpr bool valid(const Tuning& tuning) {
    const gpu::Tiling t = gpu::tiling_of(tuning, gpu::min_warp_size);
    for (const int count : {t.warps, t.lanes, t.split, t.rows, t.columns, t.width}) {
      if (!gpu::is_power_of_two(count)) return false;
    }
    if (t.threads() > 1024 || t.lanes > gpu::min_warp_size || t.split > t.warps) return false;
    if (t.width < 16 || t.unroll < 1 || t.buffers < 0) return false;
    const gpu::SliceSizes slice = gpu::slice_sizes<Q>(t.width);
    if (slice.per_block == 0 || slice.per_block > t.lanes || slice.weights > 128) return false;
    // Beyond these a thread's registers spill, or its loop outgrows the instruction cache.
    return t.rows * t.columns <= 32 && gpu::held_words<Q>(t) <= 96 &&
           t.unroll * t.rows * t.columns * slice.weights <= (is_integer ? 4096 : 1024);
  }

  template <class Q>
  static constexpr bool handles(const Site& site) {
    return site.problem.layout == Layout::gguf && is_plain(site.problem);
  }

  // Leaves out tunings in which a whole warp, pass, buffer or half of a tile would have nothing to do.
  template <class Q>
  static constexpr bool fits(const Tuning& tuning, const Site& site) {
    const gpu::Tiling t = tiling_at(tuning, site);
    const i64 slices = slices_of<Q>(t, site);
    const i64 chunk = i64{t.lanes} * t.unroll;
    return t.columns < 2 * most<i64>(site.extent, 1) && t.rows < 2 * site.problem.n &&
           t.lanes < most<i64>(2 * slices, 16) && chunk - t.lanes < slices &&
           chunk * (t.split - 1) < slices && t.buffers <= steps_of<Q>(t, site) &&
           gpu::staging_of<Q>(t).bytes <= least(site.limits.max_shared_bytes, max_staging_bytes);
  }

 protected:
  static constexpr gpu::Tiling tiling_at(const Tuning& tuning, const Site& site) {
    return gpu::tiling_of(tuning, gpu::warp_size_at(site));
  }

  template <class Q>
  static constexpr Stage product_stage(const Tuning& tuning, const Site& site) {
    const gpu::Tiling t = tiling_at(tuning, site);
    const i64 tiles = ceil_div(site.problem.n, t.block_rows());
    const i64 folds = ceil_div(tiles, gpu::max_grid_y);
    return {.grid = {static_cast<u32>(ceil_div(site.extent, t.columns)),
                     static_cast<u32>(ceil_div(tiles, folds)), static_cast<u32>(folds)},
            .block = {static_cast<u32>(t.threads())},
            .shared_bytes = static_cast<u32>(gpu::staging_of<Q>(t).bytes)};
  }

  // Keeps the width of `seed`, and whether it has buffers. Of the tunings that leave registers to spare, it
  // takes the one with the lowest estimate().
  template <class Q>
  static constexpr Tuning choose(Tuning seed, const Site& site) {
    while (seed.columns < site.extent && seed.columns < (is_integer ? 8 : 4)) seed.columns *= 2;
    if (!is_plain(site.problem)) return seed;  // no estimate holds for an empty one
    Tuning best = seed;
    double lowest = std::numeric_limits<double>::max();
    for (Tuning t = seed; const int lanes : {8, 16, 32}) {
      for (t.lanes = lanes, t.split = 1; t.split <= 8; t.split *= 2) {
        for (t.warps = most(t.split, 4), t.rows = 1; t.rows <= 4; t.rows *= 2) {
          for (t.unroll = 1; t.unroll <= 4; ++t.unroll) {
            const Tuning candidate = with_buffers<Q>(t, site);
            if (!valid<Q>(candidate) || !fits<Q>(candidate, site) ||
                !is_modest<Q>(tiling_at(candidate, site)))
              continue;
            const double cycles = estimate<Q>(tiling_at(candidate, site), site);
            if (cycles >= lowest) continue;
            lowest = cycles;
            best = candidate;
          }
        }
      }
    }
    return best;
  }

  // 32 bytes keep a scale's weights in one thread, where a block has as many.
  template <class Q>
  static constexpr int usual_width(const Site& site) {
    const gpu::SliceSizes wide = gpu::slice_sizes<Q>(32);
    return BlockQuant<Q> && wide.per_block > 0 && wide.weights <= (is_integer && site.extent <= 2 ? 128 : 64)
               ? 32
               : 16;
  }

 private:
  static constexpr bool is_integer = Arithmetic == Precision::int8;
  static constexpr int max_staging_bytes = 40 << 10;

  template <class Q>
  static constexpr i64 slices_of(gpu::Tiling t, const Site& site) {
    return most<i64>(site.problem.k / gpu::slice_sizes<Q>(t.width).weights, 1);
  }

  template <class Q>
  static constexpr i64 steps_of(gpu::Tiling t, const Site& site) {
    return ceil_div(slices_of<Q>(t, site), i64{t.lanes} * t.split * t.unroll);
  }

  template <class Q>
  static constexpr Tuning with_buffers(Tuning tuning, const Site& site) {
    if constexpr (requires { tuning.buffers; }) {
      tuning.buffers =
          static_cast<int>(least<i64>(tuning.buffers, steps_of<Q>(tiling_at(tuning, site), site)));
    }
    return tuning;
  }

  template <class Q>
  static constexpr bool is_modest(gpu::Tiling t) {
    const int weights = t.unroll * t.rows * gpu::slice_sizes<Q>(t.width).weights;
    if constexpr (BlockQuant<Q> && !is_integer) {
      if (Q::group < 32 && weights > 128) return false;  // so many scales spill
    }
    return gpu::held_words<Q>(t) <= 48 && t.rows * t.columns <= 16 &&
           weights * t.columns <= (is_integer ? 1024 : 512) && weights <= 256;
  }

  // The cycles of the busiest multiprocessor, from round figures for NVIDIA's GPUs. It only ranks tunings.
  template <class Q>
  static constexpr double estimate(gpu::Tiling t, const Site& site) {
    constexpr double memory_latency = 700;
    constexpr double issue_rate = 2.5;
    constexpr double bytes_per_cycle = 32;
    const int units = site.limits.compute_units > 1 ? site.limits.compute_units : 100;  // if unknown
    const gpu::SliceSizes slice = gpu::slice_sizes<Q>(t.width);
    const i64 tiles =
        ceil_div(site.problem.n, t.block_rows()) * ceil_div(most<i64>(site.extent, 1), t.columns);
    const auto blocks = static_cast<double>(ceil_div(tiles, units));
    const auto steps = static_cast<double>(steps_of<Q>(t, site));

    const double per_weight = is_integer ? 1 + 0.4 * t.columns : (DenseQuant<Q> ? 1 : 3) + t.columns;
    const double x_loads = t.columns * slice.weights / (is_integer ? 12.0 : 4.0);
    const double instructions =
        100 + steps * (20 + t.unroll * (t.rows * slice.weights * per_weight + x_loads));
    // Floats lie a slice apart, so one load of them reads more lines of the cache.
    const double x_lines = x_loads * t.lanes * (is_integer ? 16 : least(4 * slice.weights, 128)) / 128;
    // The ends of a chunk lie inside sectors that its neighbours fetch too.
    const int chunk_bytes = t.lanes / slice.per_block * t.unroll * slice.block_bytes;
    const double bytes =
        static_cast<double>(t.block_rows() * row_bytes<Q>(site.problem.k)) * (1 + 64.0 / chunk_bytes);
    const double work =
        t.warps * (instructions / issue_rate + steps * t.unroll * x_lines) + bytes / bytes_per_cycle;

    const int by_memory = site.limits.max_shared_bytes / most(gpu::staging_of<Q>(t).bytes, 1);
    const double waves = most(blocks / most(least(20 / t.warps, by_memory), 1), 1.0);
    const double cycles = blocks * work + waves * memory_latency * (1 + (steps - 1) / most(t.buffers, 1));
    return wastes_sectors(chunk_bytes, row_bytes<Q>(site.problem.k)) ? 1.3 * cycles : cycles;
  }

  // Whether a tenth more bytes are fetched than used, as 32-byte sectors that two chunks share.
  static constexpr bool wastes_sectors(i64 chunk_bytes, i64 row_bytes) {
    return 10 * (32 - std::gcd(std::gcd(chunk_bytes, row_bytes), 32)) > chunk_bytes;
  }
};

// The axes that all these kernels have.
template <class Tuning, class... More>
constexpr auto team_axes(More... more) {
  return make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(4, 8, 16, 32),
                   axis<&Tuning::split>(1, 2, 4, 8), axis<&Tuning::rows>(1, 2, 4, 8),
                   axis<&Tuning::columns>(1, 2, 4, 8), axis<&Tuning::unroll>(1, 2, 3, 4),
                   axis<&Tuning::width>(16, 32, 64), more...);
}

}  // namespace kiln::detail
