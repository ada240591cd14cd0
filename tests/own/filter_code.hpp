// A filter of three taps, in plain CUDA and for the CPU, that goes wrong on request.
#pragma once

#include "kernel_templates/common/one_stage.hpp"
#include "kernel_templates/source/cuda.cuh"

#if defined(__CUDACC__)
#include <cuda_fp16.h>
#endif

#if !defined(FILTER_GAIN)
#define FILTER_GAIN 0
#endif

namespace mine {

static __constant__ float taps[3];

struct FilterProblem {
  kiln::Range m;
  int n;
};

struct FilterArgs {
  kiln::i64 m;
  const float* x;
  double* y;
  int* calls;  // one for each row, which a launch raises
};

struct FilterTuning {
  int error = 0;  // in thousandths
};

template <FilterTuning T>
__device__ inline void filter_at(const FilterArgs& args, int n, kiln::i64 row, unsigned i) {
  const float* x = args.x + row * (n + 2) + i;
  args.y[row * n + i] = FILTER_GAIN * (taps[0] * x[0] + taps[1] * x[1] + taps[2] * x[2]) + T.error * 1e-3;
  if (i == 0) ++args.calls[row];
}

template <class Type, FilterTuning T, class Shape>
struct GpuFilter : kiln::OneStage<FilterArgs, FilterProblem, 64> {
  template <int Stage>
  static __device__ void run(const auto& call) {
    kiln::gpu::run_as_cuda(
        [&] { filter_at<T>(call.args, Shape::resolve(call.problem).n, blockIdx.x, threadIdx.x); });
  }
};

template <class Type, FilterTuning T, class Shape>
struct CpuFilter : kiln::OneStage<FilterArgs, FilterProblem> {
  template <int Stage>
  static void run(const auto& call, int thread, int threads) {
    for (kiln::i64 row = thread; row < call.args.m; row += threads) {
      for (int i = 0; i < call.problem.n; ++i) filter_at<T>(call.args, call.problem.n, row, i);
    }
  }
};

}  // namespace mine
