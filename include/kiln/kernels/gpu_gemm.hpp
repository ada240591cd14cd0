// The policies of the GPU kernels that are one dense product: matmul's and convolution's.
#pragma once

#include <cstddef>
#include <limits>

#include "kernel_templates/gpu/entry.cuh"
#include "kernel_templates/gpu/gemm/layout.cuh"
#include "kiln/kernels/gpu_grids.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

// A product on a device, whatever operation it comes from.
class GemmRules : GridRules {
  using Tuning = gpu::gemm::Tuning;
  using Layout = gpu::gemm::Layout;

 public:
  template <class Problem>
  constexpr GemmRules(gpu::gemm::Sizes sizes, gpu::gemm::Feed feed, const Site<Problem>& site)
      : sizes_(sizes),
        feed_(feed),
        limits_(site.limits),
        units_(multiprocessors(site)),
        warp_(gpu::warp_size_at(site)) {}

  static constexpr bool is_valid(const Tuning& t, bool tensor) {
    return are_powers_of_two({t.row_warps, t.column_warps, t.rows, t.columns, t.depth, t.parts}) &&
           t.row_warps * t.column_warps <= 8 && t.rows >= 16 && t.columns >= (tensor ? 16 : 32) &&
           t.columns <= 128 && t.rows * t.columns <= 4096 && t.depth >= (tensor ? 16 : 8) && t.buffers >= 2 &&
           t.parts <= gpu::gemm::max_parts;
  }

  [[nodiscard]] constexpr bool is_useful(const Tuning& t) const {
    const Layout layout(t, feed_.value_bytes, warp_);
    const i64 steps = ceil_div(sizes_.k, i64{t.depth} * t.parts);
    return t.columns >= fewest_columns() && is_filled(layout.block_rows, most<i64>(sizes_.rows, 16)) &&
           is_filled(layout.block_columns, most<i64>(sizes_.columns, fewest_columns())) &&
           is_filled(t.depth, most<i64>(sizes_.k, on_tensor_cores() ? 16 : 8)) &&
           t.buffers <= most<i64>(steps + 1, 2) &&
           (t.parts == 1 || (steps >= 2 && sizes_.sums() > 0 && sizes_.parts(t.parts) == t.parts)) &&
           gpu::gemm::registers_for(t, feed_, warp_) <= 255 &&
           layout.shared_bytes <= limits_.max_shared_bytes;
  }

  // The useful tuning with the lowest estimate(), among those that split k or those that do not.
  [[nodiscard]] constexpr Tuning choose(bool split) const {
    const int depth = on_tensor_cores() ? 16 : 8;
    Tuning best{1, 1, 16, fewest_columns(), depth, 2, false, split ? 2 : 1};
    for (int number = 0; number < 81 * (split ? 8 : 2); ++number) {
      Tuning t{.row_warps = 1 << number % 3,
               .column_warps = 1 << number / 3 % 3,
               .rows = 16 << number / 9 % 3,
               .columns = warp_ / 2 << number / 27 % 3,
               .depth = covering(sizes_.k, depth, 2 * depth << number / 81 % 2),
               .ahead = on_tensor_cores(),
               .parts = split ? 2 << number / 162 : 1};
      const bool is_async = limits_.arch >= 80 && !feed_.a_gathers && !feed_.b_gathers;
      t.buffers = is_async && sizes_.k > i64{2} * t.depth * t.parts ? 3 : 2;
      if (is_valid(t, on_tensor_cores()) && estimate(t) < estimate(best)) best = t;
    }
    return best;
  }

  [[nodiscard]] constexpr bool gains_by_splitting() const {
    return estimate(choose(true)) < estimate(choose(false));
  }

  // As gemm/frame.cuh and gemm/code.cuh read the grids.
  [[nodiscard]] constexpr Plan appended(Plan plan, const Tuning& t) const {
    const Layout layout(t, feed_.value_bytes, warp_);
    const int parts = sizes_.parts(t.parts);
    plan = plan.then({folded_grid(tiles(layout), sizes_.batch * parts),
                      {static_cast<u32>(layout.threads)},
                      static_cast<u32>(layout.shared_bytes)});
    if (t.parts == 1) return plan;
    const i64 blocks = parts > 1 ? ceil_div(sizes_.sums() / 4, gpu::adding_threads) : 0;
    return plan.then({.grid = {static_cast<u32>(blocks)}, .block = {gpu::adding_threads}});
  }

  [[nodiscard]] constexpr i64 sum_bytes() const {
    return 4 * least(gpu::gemm::max_parts * sizes_.sums(), gpu::max_partial_sums);
  }

 private:
  [[nodiscard]] constexpr bool on_tensor_cores() const { return feed_.value_bytes == 2; }
  [[nodiscard]] constexpr int fewest_columns() const { return on_tensor_cores() ? 16 : warp_; }

  [[nodiscard]] constexpr i64 tiles(const Layout& layout) const {
    return ceil_div(sizes_.rows, layout.block_rows) * ceil_div(sizes_.columns, layout.block_columns);
  }

  // The cycles of the busiest multiprocessor, from round figures for NVIDIA's GPUs. It only ranks tunings.
  [[nodiscard]] constexpr double estimate(const Tuning& t) const {
    constexpr double memory_latency = 700;
    constexpr double launch = 3000;
    constexpr double cache_rate = 32;      // bytes a cycle
    constexpr double cycles_per_load = 4;  // of 16 bytes a lane, from shared memory
    const int registers = gpu::gemm::registers_for(t, feed_, warp_);
    // The estimate of registers is rough, and a default must not spill.
    if (!is_useful(t) || registers > 240) return std::numeric_limits<double>::max();
    const Layout layout(t, feed_.value_bytes, warp_);
    const int warps = layout.threads / warp_;
    const i64 blocks = most<i64>(ceil_div(tiles(layout) * sizes_.batch * t.parts, units_), 1);
    const i64 resident =
        least<i64>(least<i64>(blocks, gpu::blocks_that_fit(layout.threads, registers, warp_)),
                   limits_.max_shared_bytes / layout.shared_bytes);

    // For one step of one block. Each quarter of a multiprocessor runs its own warps.
    const int lines = layout.block_rows + layout.block_columns;
    const int gathered =
        (feed_.a_gathers ? layout.block_rows : 0) + (feed_.b_gathers ? layout.block_columns : 0);
    const double products = t.rows * t.columns * t.depth / (on_tensor_cores() ? 256.0 : 0.75 * warp_);
    const double loads = t.depth * (on_tensor_cores() ? (t.rows + t.columns) / 256.0
                                                      : (t.rows / 16.0 + 1.0 * t.columns / warp_));
    const double issue = (60 + products + loads + gathered * t.depth * 15.0 / layout.threads) * warps /
                         static_cast<double>(least<i64>(resident * warps, 4));
    const double reads = warps * loads * cycles_per_load;
    const double traffic = lines * t.depth * feed_.value_bytes / cache_rate;
    // With one warp in a quarter, nothing fills its stalls.
    const double stalls = 1 + 1 / static_cast<double>(most<i64>(resident * warps, 4));
    const double step = most(most(issue * stalls, reads), traffic) + (issue + reads + traffic) / 8;

    const auto steps = static_cast<double>(ceil_div(sizes_.k, i64{t.depth} * t.parts));
    const auto waves = static_cast<double>(ceil_div(blocks, resident));
    const double walk =
        steps * most(static_cast<double>(blocks) * step, waves * memory_latency / (t.buffers - 1));
    const double stores =
        static_cast<double>(blocks) * layout.block_rows * layout.block_columns * 4 / cache_rate;
    return walk + waves * memory_latency + (t.parts > 1 ? launch + 2 * stores : stores);
  }

  gpu::gemm::Sizes sizes_;
  gpu::gemm::Feed feed_;
  DeviceLimits limits_;
  int units_;
  int warp_;
};

// `Facts` is the host's view of a Form (see gemm/code.cuh). With `Split`, several blocks share k.
template <class Signature, template <class, bool> class Facts, bool Tensor, bool Split>
struct GemmKernel : KernelPolicy<Signature, gpu::gemm::Tuning, DeviceKind::gpu>, GridRules {
  using Tuning = gpu::gemm::Tuning;
  using Site = kiln::Site<typename Signature::Problem>;

  // Tensor cores cut their sums short, where F32 would round them.
  static constexpr Precision precision = Tensor ? Precision::f16 : Precision::exact;
  static constexpr bool row_invariant = !Split;
  static constexpr auto axes = [] {
    const auto with = [](auto columns, auto depth, auto parts) {
      return make_axes(axis<&Tuning::row_warps>(1, 2, 4, 8), axis<&Tuning::column_warps>(1, 2, 4),
                       axis<&Tuning::rows>(16, 32, 64), columns, depth, axis<&Tuning::buffers>(2, 3, 4),
                       axis<&Tuning::ahead>(false, true), parts);
    };
    const auto with_parts = [&](auto parts) {
      if constexpr (Tensor) {
        return with(axis<&Tuning::columns>(16, 32, 64, 128), axis<&Tuning::depth>(16, 32, 64), parts);
      } else {
        return with(axis<&Tuning::columns>(32, 64, 128), axis<&Tuning::depth>(8, 16, 32), parts);
      }
    };
    if constexpr (Split) {
      return with_parts(axis<&Tuning::parts>(2, 4, 8, 16));
    } else {
      return with_parts(axis<&Tuning::parts>(1));
    }
  }();

  template <class Q>
  static constexpr bool supports = DenseQuant<Q> && (!Tensor || block_bytes<Q> == 2);

  template <class Q>
  static constexpr bool valid(const Tuning& tuning) {
    return GemmRules::is_valid(tuning, Tensor) && Split == (tuning.parts > 1);
  }

  template <class Q>
  static constexpr bool fits(const Tuning& tuning, const Site& site) {
    return (!Tensor || gpu::has_tensor_cores(site)) && rules<Q>(site).is_useful(tuning);
  }

  // Before sm_80, BF16 products are worked out with shuffles.
  template <class Q>
  static constexpr bool preferred(const Site& site) {
    if (Tensor && Q::element == Element::bf16 && site.limits.arch < 80) return false;
    return !Split || rules<Q>(site).gains_by_splitting();
  }

  template <class Q>
  static constexpr Tuning start(const Site& site) {
    return rules<Q>(site).choose(Split);
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    return rules<Q>(site).appended({}, tuning);
  }

  template <class Q>
  static constexpr std::size_t workspace(const Site& site) {
    return static_cast<std::size_t>(Facts<Q, Tensor>::sums_offset(site.problem, site.extent) +
                                    (Split ? rules<Q>(site).sum_bytes() : 0));
  }

 protected:
  template <class Q>
  static constexpr GemmRules rules(const Site& site) {
    return {Facts<Q, Tensor>::sizes_at(site.problem, site.extent), Facts<Q, Tensor>::feed_of(site.problem),
            site};
  }
};

}  // namespace kiln::detail
