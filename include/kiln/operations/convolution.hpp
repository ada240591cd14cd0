// The convolution operation: 2-D, with stride, padding, dilation and groups, in F32 or F16.
#pragma once

#include <cstdint>

#include "kiln/kernels/convolution/cpu_kernels.hpp"
#include "kiln/kernels/convolution/gpu_kernels.hpp"
#include "kiln/operations/convolution_signature.hpp"
#include "kiln/task.hpp"

namespace kiln {

namespace detail {
Workload convolution_workload(Element element, const ConvolutionProblem& problem, std::int64_t batch,
                              std::uint64_t seed);
Cost convolution_cost(Element element, const ConvolutionProblem& problem, std::int64_t batch);
}  // namespace detail

template <class Type>
struct Convolution : ConvolutionSignature {
  static_assert(DenseQuant<Type> && Type::element != Element::bf16, "kiln: convolution takes F32 or F16");

  using Quant = Type;
  using Kernels = Joined<gpu::ConvolutionKernels, cpu::ConvolutionKernels>;

  static void validate(const Problem& problem) { check_shape(problem, Quant::name, Quant::weights); }

  static Workload workload(const Problem& problem, std::int64_t batch, std::uint64_t seed) {
    return detail::convolution_workload(Quant::element, problem, batch, seed);
  }

  static Cost cost(const Problem& problem, std::int64_t batch) {
    return detail::convolution_cost(Quant::element, problem, batch);
  }
};

}  // namespace kiln
