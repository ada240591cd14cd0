// Which matmul suits a CPU that runs the GPU kernels, as OpenCL's may.
#pragma once

#include "kernel_templates/common/matmul.hpp"
#include "kernel_templates/common/quant/policy.hpp"
#include "kiln/plan.hpp"

namespace kiln::gpu {

// There a warp's lanes take turns on one core, so shuffles and shared memory only cost. With dense weights,
// nothing then beats lanes that each walk their own rows.
template <class Q>
constexpr bool suits_lone_lanes(const Site<MatMulProblem>& site) {
  return DenseQuant<Q> && site.limits.vector_bytes != 0;
}

}  // namespace kiln::gpu
