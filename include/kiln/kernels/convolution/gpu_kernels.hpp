// The built-in GPU kernels for convolution.
#pragma once

#include <string_view>
#include <type_traits>

#include "kernel_templates/gpu/convolution/direct.cuh"
#include "kernel_templates/gpu/convolution/implicit.cuh"
#include "kiln/kernels/gpu_gemm.hpp"
#include "kiln/operations/convolution_signature.hpp"

namespace kiln::detail {

template <bool Tensor, bool Split>
struct ImplicitKernel : GemmKernel<ConvolutionSignature, gpu::gemm::ConvolutionFacts, Tensor, Split> {
  static constexpr std::string_view name =
      Tensor ? (Split ? "split_tensor_gemm" : "tensor_gemm") : (Split ? "split_gemm" : "gemm");
  static constexpr Source source{
      .header = "kernel_templates/gpu/convolution/implicit.cuh",
      .code = Tensor ? "kiln::gpu::gemm::TensorConvolution" : "kiln::gpu::gemm::SimtConvolution"};

  template <class Q, gpu::gemm::Tuning T, class Shape>
  using Code = std::conditional_t<Tensor, gpu::gemm::TensorConvolution<Q, T, Shape>,
                                  gpu::gemm::SimtConvolution<Q, T, Shape>>;
};

}  // namespace kiln::detail

namespace kiln::gpu {

struct GemmConvolution : detail::ImplicitKernel<false, false> {};
struct SplitGemmConvolution : detail::ImplicitKernel<false, true> {};
struct TensorGemmConvolution : detail::ImplicitKernel<true, false> {};
struct SplitTensorGemmConvolution : detail::ImplicitKernel<true, true> {};

struct DirectConvolution : KernelPolicy<ConvolutionSignature, DirectTuning, DeviceKind::gpu>,
                           detail::GridRules {
  static constexpr std::string_view name = "direct";
  static constexpr Source source{.header = "kernel_templates/gpu/convolution/direct.cuh",
                                 .code = "kiln::gpu::DirectCode"};
  static constexpr bool row_invariant = true;
  static constexpr auto axes = make_axes(axis<&Tuning::warps>(2, 4, 8), axis<&Tuning::filters>(1, 2, 4, 8),
                                         axis<&Tuning::rows>(1, 2, 4, 7), axis<&Tuning::columns>(1, 2, 4, 7));

  template <class Q, Tuning T, class Shape>
  using Code = DirectCode<Q, T, Shape>;

  template <class Q>
  static constexpr bool valid(const Tuning& t) {
    return are_powers_of_two({t.warps, t.filters}) && t.warps <= 8 && t.filters <= 8 && t.rows >= 1 &&
           t.columns >= 1 && t.filters * t.rows * t.columns <= 64;
  }

  // With more than this, a dense product is sure to win.
  template <class Q>
  static constexpr bool fits(const Tuning& t, const Site& site) {
    const ConvolutionProblem& p = site.problem;
    return (convolution::group_filters(p) <= 32 || convolution::group_channels(p) <= 8) &&
           is_filled(t.filters, p.filters) && is_filled(t.rows, convolution::down(p).outputs()) &&
           is_filled(t.columns, convolution::across(p).outputs());
  }

  template <class Q>
  static constexpr bool preferred(const Site& site) {
    return convolution::group_filters(site.problem) <= 8 && convolution::group_channels(site.problem) <= 16;
  }

  // In NCHW a thread's pixels lie below each other, which leaves a warp's loads side by side.
  template <class Q>
  static constexpr Tuning start(const Site& site) {
    const ConvolutionProblem& p = site.problem;
    const bool nhwc = p.data_format == ImageLayout::nhwc;
    const i64 together = nhwc ? p.filters : convolution::group_filters(p);
    Tuning t{.filters = covering(together & -together, 1, 4),
             .rows = covering(convolution::down(p).outputs() / 2, 1, nhwc ? 2 : 4),
             .columns = nhwc ? covering(convolution::across(p).outputs() / 2, 1, 4) : 1};
    while (t.rows * t.columns > 1 && DirectCounts(t, p).all * site.extent < i64{256} * multiprocessors(site))
      (t.columns > t.rows ? t.columns : t.rows) /= 2;
    return t;
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& t, const Site& site) {
    const int threads = t.warps * warp_size_at(site);
    return Plan{}.then({folded_grid(ceil_div(DirectCounts(t, site.problem).all, threads), site.extent),
                        {static_cast<u32>(threads)}});
  }
};

using ConvolutionKernels = Kernels<DirectConvolution, SplitTensorGemmConvolution, TensorGemmConvolution,
                                   SplitGemmConvolution, GemmConvolution>;

}  // namespace kiln::gpu
