// GPU matmul for dense weights and many rows of x, and for every transposed or batched form.
#pragma once

#include <string_view>
#include <type_traits>

#include "kernel_templates/gpu/gemm/matmul.cuh"
#include "kiln/kernels/gpu_gemm.hpp"
#include "kiln/kernels/matmul/lone_lanes.hpp"
#include "kiln/operations/matmul_signature.hpp"

namespace kiln::detail {

template <bool Tensor, bool Split>
struct GemmMatMul : GemmKernel<MatMulSignature, gpu::gemm::MatMulFacts, Tensor, Split> {
  using Base = GemmKernel<MatMulSignature, gpu::gemm::MatMulFacts, Tensor, Split>;
  using Tuning = typename Base::Tuning;
  using Site = typename Base::Site;

  static constexpr std::string_view name =
      Tensor ? (Split ? "split_tensor_gemm" : "tensor_gemm") : (Split ? "split_gemm" : "gemm");
  static constexpr Source source{
      .header = "kernel_templates/gpu/gemm/matmul.cuh",
      .code = Tensor ? "kiln::gpu::gemm::TensorMatMul" : "kiln::gpu::gemm::SimtMatMul"};

  template <class Q, Tuning T, class Shape>
  using Code =
      std::conditional_t<Tensor, gpu::gemm::TensorMatMul<Q, T, Shape>, gpu::gemm::SimtMatMul<Q, T, Shape>>;

  template <class Q>
  static constexpr bool handles(const Site& site) {
    return site.problem.layout == Layout::gguf;
  }

  // The families for few rows stream the weights with less work.
  template <class Q>
  static constexpr bool preferred(const Site& site) {
    if (is_plain(site.problem) && gpu::suits_lone_lanes<Q>(site)) return false;
    return (!is_plain(site.problem) || site.extent > (Tensor ? 32 : 16)) && Base::template preferred<Q>(site);
  }

  template <class Q>
  static constexpr Plan plan(const Tuning& tuning, const Site& site) {
    if constexpr (Tensor) {
      const bool rounds = gpu::gemm::MatMulFacts<Q, Tensor>::rounds_x(site.problem) && site.problem.n != 0;
      const i64 blocks = rounds ? ceil_div(site.extent, gpu::gemm::RoundedX::block_rows) : 0;
      const Stage rounding{Base::folded_grid(blocks, site.problem.batch), {gpu::adding_threads}};
      return Base::template rules<Q>(site).appended(Plan{}.then(rounding), tuning);
    } else {
      return Base::template plan<Q>(tuning, site);
    }
  }
};

}  // namespace kiln::detail

namespace kiln::gpu {

struct Gemm : detail::GemmMatMul<false, false> {};
struct SplitGemm : detail::GemmMatMul<false, true> {};
struct TensorGemm : detail::GemmMatMul<true, false> {};
struct SplitTensorGemm : detail::GemmMatMul<true, true> {};

}  // namespace kiln::gpu
