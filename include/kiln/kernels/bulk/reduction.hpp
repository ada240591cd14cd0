// The built-in kernels for reduction.
#pragma once

#include "kiln/kernels/bulk/cpu_reduction.hpp"
#include "kiln/kernels/bulk/gpu_reduction.hpp"

namespace kiln {

using ReductionKernels =
    Kernels<gpu::ReductionBatched, gpu::ReductionSplit, gpu::ReductionVectorized, gpu::ReductionSplitColumns,
            gpu::ReductionColumns, cpu::ReductionLanes, cpu::ReductionSplit, cpu::ReductionLines>;

}  // namespace kiln
