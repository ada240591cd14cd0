// The prefill_attention operation: attention over whole prompts, causal or not, in F32 or F16.
#pragma once

#include <cstdint>

#include "kiln/kernels/prefill_attention/cpu_kernels.hpp"
#include "kiln/kernels/prefill_attention/gpu_kernels.hpp"
#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/task.hpp"

namespace kiln {

namespace detail {
Workload prefill_attention_workload(Element element, const PrefillAttentionProblem& problem,
                                    std::int64_t tokens, std::uint64_t seed);
Cost prefill_attention_cost(Element element, const PrefillAttentionProblem& problem, std::int64_t tokens);
}  // namespace detail

template <class Type>
struct PrefillAttention : PrefillAttentionSignature {
  static_assert(DenseQuant<Type> && Type::element != Element::bf16,
                "kiln: prefill_attention takes F32 or F16");

  using Quant = Type;
  using Kernels = Joined<gpu::PrefillAttentionKernels, cpu::PrefillAttentionKernels>;

  static void validate(const Problem& problem) { check_shape(problem, Quant::name, Quant::weights); }

  static Workload workload(const Problem& problem, std::int64_t tokens, std::uint64_t seed) {
    return detail::prefill_attention_workload(Quant::element, problem, tokens, seed);
  }

  static Cost cost(const Problem& problem, std::int64_t tokens) {
    return detail::prefill_attention_cost(Quant::element, problem, tokens);
  }
};

}  // namespace kiln
