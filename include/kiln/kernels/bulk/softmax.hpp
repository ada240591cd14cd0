// The built-in kernels for softmax.
#pragma once

#include "kernel_templates/cpu/softmax.hpp"
#include "kernel_templates/gpu/softmax.cuh"
#include "kiln/kernels/bulk/cpu_rows.hpp"
#include "kiln/kernels/bulk/gpu_rows.hpp"
#include "kiln/operations/softmax_signature.hpp"

namespace kiln {
namespace cpu {

struct SoftmaxRows : detail::CpuWholeRows<SoftmaxSignature, SoftmaxCodes> {
  static constexpr Source source{"kernel_templates/cpu/softmax.hpp", "kiln::cpu::SoftmaxCodes::Whole"};
};

struct SoftmaxLanes : detail::CpuLaneRows<SoftmaxSignature, SoftmaxCodes> {
  static constexpr Source source{"kernel_templates/cpu/softmax.hpp", "kiln::cpu::SoftmaxCodes::InLanes"};
};

struct SoftmaxSplit : detail::CpuSplitRows<SoftmaxSignature, SoftmaxCodes> {
  static constexpr Source source{"kernel_templates/cpu/softmax.hpp", "kiln::cpu::SoftmaxCodes::Split"};
};

}  // namespace cpu

namespace gpu {

struct SoftmaxBatched : detail::GpuBatchedRows<SoftmaxSignature, SoftmaxCodes> {
  static constexpr Source source{"kernel_templates/gpu/softmax.cuh", "kiln::gpu::SoftmaxCodes::Batched"};
};

struct SoftmaxVectorized : detail::GpuVectorizedRows<SoftmaxSignature, SoftmaxCodes> {
  static constexpr Source source{"kernel_templates/gpu/softmax.cuh", "kiln::gpu::SoftmaxCodes::Vectorized"};
};

struct SoftmaxSplit : detail::GpuSplitRows<SoftmaxSignature, SoftmaxCodes> {
  static constexpr Source source{"kernel_templates/gpu/softmax.cuh", "kiln::gpu::SoftmaxCodes::Split"};
};

}  // namespace gpu

using SoftmaxKernels = Kernels<gpu::SoftmaxBatched, gpu::SoftmaxSplit, gpu::SoftmaxVectorized,
                               cpu::SoftmaxLanes, cpu::SoftmaxSplit, cpu::SoftmaxRows>;

}  // namespace kiln
