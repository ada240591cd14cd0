// The built-in GPU kernels for matmul, in order of preference.
#pragma once

#include "kiln/kernels/matmul/batched.hpp"
#include "kiln/kernels/matmul/coalesced.hpp"
#include "kiln/kernels/matmul/dp4a.hpp"
#include "kiln/kernels/matmul/generic.hpp"
#include "kiln/kernels/matmul/gpu_dense.hpp"
#include "kiln/kernels/matmul/tensor_core.hpp"
#include "kiln/kernels/matmul/tiled.hpp"
#include "kiln/kernels/matmul/vectorized.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::gpu {

// Those that need many rows of x are not `preferred` for few.
using MatMulKernels = Kernels<TensorCore, Dp4a, SplitTensorGemm, TensorGemm, TensorCoreF16, SplitGemm, Gemm,
                              Tiled, Batched, Vectorized, Coalesced, Generic>;

}  // namespace kiln::gpu
