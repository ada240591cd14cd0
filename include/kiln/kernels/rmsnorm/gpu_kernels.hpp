// The built-in GPU kernels for rmsnorm.
#pragma once

#include <string_view>

#include "kernel_templates/gpu/rmsnorm.cuh"
#include "kiln/kernels/gpu_limits.hpp"
#include "kiln/operations/rmsnorm_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln {
namespace detail {

template <class Tuning>
struct GpuNorm : KernelPolicy<RmsNormSignature, Tuning, DeviceKind::gpu> {
  using Site = kiln::Site<RmsNormProblem>;

  static constexpr bool row_invariant = true;

  template <class Gain>
  static constexpr bool valid(const Tuning& t) {
    const auto is_power_of_two = [](int count, int limit) {
      return count >= 1 && count <= limit && (count & (count - 1)) == 0;
    };
    bool is_valid = is_power_of_two(t.warps, 1024 / gpu::min_warp_size);
    if constexpr (requires { t.lanes; }) is_valid = is_valid && is_power_of_two(t.lanes, gpu::min_warp_size);
    if constexpr (requires { t.held; }) is_valid = is_valid && t.held >= 0 && t.held <= 8;
    if constexpr (requires { t.width; }) {
      // x and the gain must leave a thread half of its registers.
      is_valid = is_valid && (t.width == 4 || t.width == 8) && t.held * t.width <= least(32, 512 / t.warps);
    }
    return is_valid;
  }

  template <class Gain>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const int threads = t.warps * gpu::warp_size_at(site);
    int rows = 1;
    if constexpr (requires { t.lanes; }) rows = threads / t.lanes;
    return Plan{}.then(
        {.grid = {static_cast<u32>(ceil_div(site.extent, rows))}, .block = {static_cast<u32>(threads)}});
  }

 protected:
  // Whether more than half of `places` for elements have one. The smallest choice always counts as used.
  static constexpr bool is_used(i64 places, bool is_smallest, const Site& site) {
    return is_smallest || places < 2 * site.problem.n;
  }

  // Elements for a default's thread. Each may need a mask of lanes, and AMD's scalar registers hold few
  // of 64.
  static constexpr int most_held(const Site& site) { return 1024 / gpu::warp_size_at(site); }

  // The least power of two, from `low` to `high`, that reaches `wanted`.
  static constexpr int enough(i64 wanted, int low, int high) {
    while (low < high && low < wanted) low *= 2;
    return low;
  }
};

}  // namespace detail

namespace gpu {

struct PlainNorm : detail::GpuNorm<PlainNormTuning> {
  static constexpr std::string_view name = "plain";
  static constexpr Source source{.header = "kernel_templates/gpu/rmsnorm.cuh",
                                 .code = "kiln::gpu::PlainNormCode"};
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16, 32));

  template <class Gain, Tuning T, class Shape>
  using Code = PlainNormCode<Gain, T, Shape>;

  template <class Gain>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_used(i64{t.warps} * warp_size_at(site), t.warps == 1, site);
  }

  template <class Gain>
  static constexpr Tuning start(const Site& site) {
    return {enough(ceil_div(site.problem.n, i64{4} * warp_size_at(site)), 1, 1024 / warp_size_at(site))};
  }
};

struct VectorizedNorm : detail::GpuNorm<VectorizedNormTuning> {
  static constexpr std::string_view name = "vectorized";
  static constexpr Source source{.header = "kernel_templates/gpu/rmsnorm.cuh",
                                 .code = "kiln::gpu::VectorizedNormCode"};
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8, 16, 32), axis<&Tuning::width>(4, 8),
                                         axis<&Tuning::held>(1, 2, 4, 8));

  template <class Gain, Tuning T, class Shape>
  using Code = VectorizedNormCode<Gain, T, Shape>;

  template <class Gain>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_used(i64{t.warps} * warp_size_at(site) * t.width * t.held, t.warps * t.held == 1, site);
  }

  template <class Gain>
  static constexpr Tuning start(const Site& site) {
    const int width = site.problem.x_type != Element::f32 && site.problem.n % 8 == 0 ? 8 : 4;
    const i64 passes = ceil_div(site.problem.n, i64{warp_size_at(site)} * width);
    const int warps = enough(ceil_div(passes, 2), 1, 16);
    return {warps, width, enough(ceil_div(passes, warps), 1, most_held(site) / width)};
  }
};

struct BatchedNorm : detail::GpuNorm<BatchedNormTuning> {
  static constexpr std::string_view name = "batched";
  static constexpr Source source{.header = "kernel_templates/gpu/rmsnorm.cuh",
                                 .code = "kiln::gpu::BatchedNormCode"};
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(1, 2, 4, 8), axis<&Tuning::lanes>(4, 8, 16, 32),
                                         axis<&Tuning::held>(1, 2, 4, 8));

  template <class Gain, Tuning T, class Shape>
  using Code = BatchedNormCode<Gain, T, Shape>;

  template <class Gain>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    return is_used(i64{t.lanes} * 4 * t.held, t.lanes * t.held == 4, site) &&
           (t.warps == 1 || t.warps * warp_size_at(site) / t.lanes < 2 * site.extent);
  }

  template <class Gain>
  static constexpr Tuning start(const Site& site) {
    const i64 pieces = ceil_div(site.problem.n, 4);
    const int lanes = enough(pieces, 4, 32);
    return {enough(ceil_div(site.extent * lanes, warp_size_at(site)), 1, 4), lanes,
            enough(ceil_div(pieces, lanes), 1, most_held(site) / 4)};
  }
};

}  // namespace gpu

}  // namespace kiln
