// The general operations, each with the one kernel that takes every problem.
#include "jit/operations/built_in/variants/entry.hpp"
#include "kernel_templates/common/weight_type.hpp"
#include "kiln/kernels/bulk/elementwise.hpp"
#include "kiln/kernels/bulk/layernorm.hpp"
#include "kiln/kernels/bulk/reduction.hpp"
#include "kiln/kernels/bulk/softmax.hpp"
#include "kiln/kernels/bulk/transpose.hpp"
#include "kiln/kernels/convolution/cpu_kernels.hpp"
#include "kiln/kernels/matmul/gemm.hpp"
#include "kiln/kernels/prefill_attention/cpu_kernels.hpp"

namespace kiln::detail {
inline namespace KILN_ISA {
namespace {

template <class Type>
consteval auto on_tensors() {
  return std::array{entry<cpu::PackedGemm, Type, cpu::GemmTuning{}>(),
                    entry<cpu::PackedConvolution, Type, cpu::GemmTuning{}>(),
                    entry<cpu::FlashPrefill, Type, cpu::PrefillTuning{}>(),
                    entry<cpu::SoftmaxRows, Type, cpu::RowsTuning{}>(),
                    entry<cpu::LayerNormRows, Type, cpu::RowsTuning{}>(),
                    entry<cpu::ElementwiseRuns, Type, cpu::ElementwiseTuning{.unroll = 1}>(),
                    entry<cpu::ReductionLines, Type, cpu::LinesTuning{}>(),
                    entry<cpu::TransposeDirect, Type, cpu::TransposeTuning{}>()};
}

constexpr auto general = joined(on_tensors<F32>(), on_tensors<F16>(),
                                std::array{entry<cpu::PackedGemm, BF16, cpu::GemmTuning{}>()});

}  // namespace

constinit const BuiltInList built_in_general = general;

}  // namespace KILN_ISA
}  // namespace kiln::detail
