// The CPU kernels for dense weights and many rows, and for batches and transposed operands.
#pragma once

#include <string_view>

#include "kernel_templates/cpu/matmul/gemm.hpp"
#include "kiln/kernels/dense/cpu_gemm.hpp"
#include "kiln/operations/matmul_signature.hpp"

namespace kiln::cpu {

struct MatMulProduct {
  using Signature = MatMulSignature;
  static constexpr int stages = 1;

  template <class Quant>
  static constexpr GemmSizes sizes(const Site<MatMulProblem>& site) {
    return gemm_sizes(site.problem, site.extent);
  }

  template <class Quant>
  static constexpr std::int64_t reserved(const Site<MatMulProblem>& /*site*/) {
    return 0;
  }
};

// Reads weights whose columns already lie in vectors.
struct DirectGemm : GemmPolicy<MatMulProduct, false> {
  static constexpr std::string_view name = "direct_gemm";
  static constexpr Source source{.header = "kernel_templates/cpu/matmul/gemm.hpp",
                                 .code = "kiln::cpu::DirectGemmCode"};

  template <class Quant, GemmTuning T, class Shape>
  using Code = DirectGemmCode<Quant, T, Shape>;

  template <class Quant>
  static constexpr bool handles(const Site& site) {
    return site.problem.layout == Layout::rows16 || site.problem.weights_transposed;
  }

  // Long rows of [k][n] crowd into few of a cache's sets.
  template <class Quant>
  static constexpr bool preferred(const Site& site) {
    if (site.problem.layout == Layout::rows16) return site.extent > 2;
    return site.extent <= 16 || site.problem.n <= 256;
  }
};

struct PackedGemm : GemmPolicy<MatMulProduct, true> {
  static constexpr std::string_view name = "packed_gemm";
  static constexpr Source source{.header = "kernel_templates/cpu/matmul/gemm.hpp",
                                 .code = "kiln::cpu::PackedGemmCode"};

  template <class Quant, GemmTuning T, class Shape>
  using Code = PackedGemmCode<Quant, T, Shape>;

  // A few rows cannot pay for packing, where another kernel needs none.
  template <class Quant>
  static constexpr bool fits(const GemmTuning& t, const Site& site) {
    return (site.extent > 2 || !is_plain(site.problem)) && GemmPolicy::fits<Quant>(t, site);
  }

  template <class Quant>
  static constexpr bool preferred(const Site& site) {
    return !is_plain(site.problem) || site.extent > (site.problem.k < 256 ? 4 : 24);
  }
};

}  // namespace kiln::cpu
