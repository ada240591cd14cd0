// The built-in kernels for layernorm.
#pragma once

#include "kernel_templates/cpu/layernorm.hpp"
#include "kernel_templates/gpu/layernorm.cuh"
#include "kiln/kernels/bulk/cpu_rows.hpp"
#include "kiln/kernels/bulk/gpu_rows.hpp"
#include "kiln/operations/layernorm_signature.hpp"

namespace kiln {
namespace cpu {

struct LayerNormRows : detail::CpuWholeRows<LayerNormSignature, LayerNormCodes> {
  static constexpr Source source{"kernel_templates/cpu/layernorm.hpp", "kiln::cpu::LayerNormCodes::Whole"};
};

struct LayerNormLanes : detail::CpuLaneRows<LayerNormSignature, LayerNormCodes> {
  static constexpr Source source{"kernel_templates/cpu/layernorm.hpp", "kiln::cpu::LayerNormCodes::InLanes"};
};

struct LayerNormSplit : detail::CpuSplitRows<LayerNormSignature, LayerNormCodes> {
  static constexpr Source source{"kernel_templates/cpu/layernorm.hpp", "kiln::cpu::LayerNormCodes::Split"};
};

}  // namespace cpu

namespace gpu {

struct LayerNormBatched : detail::GpuBatchedRows<LayerNormSignature, LayerNormCodes> {
  static constexpr Source source{"kernel_templates/gpu/layernorm.cuh", "kiln::gpu::LayerNormCodes::Batched"};
};

struct LayerNormVectorized : detail::GpuVectorizedRows<LayerNormSignature, LayerNormCodes> {
  static constexpr Source source{"kernel_templates/gpu/layernorm.cuh",
                                 "kiln::gpu::LayerNormCodes::Vectorized"};
};

struct LayerNormSplit : detail::GpuSplitRows<LayerNormSignature, LayerNormCodes> {
  static constexpr Source source{"kernel_templates/gpu/layernorm.cuh", "kiln::gpu::LayerNormCodes::Split"};
};

}  // namespace gpu

using LayerNormKernels = Kernels<gpu::LayerNormBatched, gpu::LayerNormSplit, gpu::LayerNormVectorized,
                                 cpu::LayerNormLanes, cpu::LayerNormSplit, cpu::LayerNormRows>;

}  // namespace kiln
