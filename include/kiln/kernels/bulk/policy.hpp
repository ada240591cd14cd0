// What the kernel policies of the memory-bound operations share.
#pragma once

#include <cstdint>

#include "kiln/kernels/gpu_limits.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::detail {

template <class Signature, class Tuning>
struct CpuBulk : KernelPolicy<Signature, Tuning, DeviceKind::cpu> {
  static constexpr bool row_invariant = true;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    bool is_valid = t.prefetch >= 0;
    if constexpr (requires { t.unroll; }) is_valid = is_valid && t.unroll >= 1 && t.unroll <= 16;
    return is_valid;
  }

 protected:
  // Below the first size, an output is surely best left in the cache; above the second, it would not stay
  // there.
  static constexpr bool may_stream(std::int64_t bytes) { return bytes >= 1 << 20; }
  static constexpr bool should_stream(std::int64_t bytes) { return bytes >= 16 << 20; }

  // The same for prefetches, which only cost where the data is in the second-level cache already.
  static constexpr bool may_prefetch(std::int64_t bytes) { return bytes > 256 << 10; }
  static constexpr int prefetch_for(std::int64_t bytes) { return bytes >= 16 << 20 ? 2048 : 0; }

  // For work that takes one thread about as long as moving `bytes` through the second-level cache, which is
  // four times as fast as memory. No more threads than `items` can have a share.
  static constexpr Plan plan_for(int stages, double bytes, std::int64_t items) {
    Plan plan = Plan{}.worth(bytes / 4);
    plan.most_threads = static_cast<int>(least<i64>(plan.most_threads, most<i64>(items, 1)));
    for (int stage = 0; stage < stages; ++stage) plan = plan.then();
    return plan;
  }
};

template <class Signature, class Tuning>
struct GpuBulk : KernelPolicy<Signature, Tuning, DeviceKind::gpu> {
  static constexpr bool row_invariant = true;

  template <class Type>
  static constexpr bool valid(const Tuning& t) {
    bool is_valid =
        is_power_of_two(t.warps, 1024 / gpu::min_warp_size) && is_power_of_two(t.width, widest<Type>);
    // What a thread holds must leave it half of its registers.
    if constexpr (requires { t.held; })
      is_valid = is_valid && t.held >= 1 && t.held * t.width <= least(32, 512 / t.warps);
    if constexpr (requires { t.unroll; })
      is_valid = is_valid && t.unroll >= 1 && t.unroll * t.width <= least(32, 512 / t.warps);
    return is_valid;
  }

 protected:
  // Blocks enough to fill the largest GPUs twice.
  static constexpr std::int64_t enough_blocks = 256;

  template <class Type>
  static constexpr int widest = 16 / bytes_of(Type::element);

  static constexpr bool is_power_of_two(int count, int limit) {
    return count >= 1 && count <= limit && (count & (count - 1)) == 0;
  }

  // The least power of two, from `low` to `high`, that reaches `wanted`.
  static constexpr int enough(std::int64_t wanted, int low, int high) {
    while (low < high && low < wanted) low *= 2;
    return low;
  }

  // The widest piece that runs of n elements are made of.
  template <class Type>
  static constexpr int width_for(std::int64_t n) {
    int width = widest<Type>;
    while (n % width != 0) width /= 2;
    return width;
  }

  // See gpu::bulk::block_number.
  static constexpr Stage stage_of(std::int64_t blocks, int threads) {
    const auto y = most<i64>(ceil_div(blocks, i64{1} << 30), 1);
    return {.grid = {static_cast<u32>(ceil_div(blocks, y)), static_cast<u32>(y)},
            .block = {static_cast<u32>(threads)}};
  }
};

}  // namespace kiln::detail
