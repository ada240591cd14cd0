// y += a * x over m rows of n: the device code, which the JIT compiles once for each variant.
#pragma once

#include <kernel_templates/common/one_stage.hpp>
#include <kernel_templates/gpu/port.cuh>

struct AxpyProblem {
  kiln::Range m;
  kiln::i64 n;
};
struct AxpyArgs {
  kiln::i64 m;
  float a;
  const float* x;
  float* y;
};

struct GpuTuning {
  int block = 128, unroll = 1;
};
template <class Type, GpuTuning T, class Shape>
struct GpuAxpy : kiln::OneStage<AxpyArgs, AxpyProblem, T.block> {
  template <int Stage>
  static KILN_DEVICE void run(const auto& call) {
    const kiln::i64 size = call.args.m * Shape::resolve(call.problem).n;  // n is a constant
    kiln::i64 i = kiln::i64{T.block} * T.unroll * kiln::gpu::block_index().x + kiln::gpu::thread_index().x;
    for (int step = 0; step < T.unroll && i < size; ++step, i += T.block)
      call.args.y[i] += call.args.a * call.args.x[i];
  }
};

struct CpuTuning {
  int chunk = 1024;
};
template <class Type, CpuTuning T, class Shape>
struct CpuAxpy : kiln::OneStage<AxpyArgs, AxpyProblem> {
  template <int Stage>
  static void run(const auto& call, kiln::i64 thread, kiln::i64 threads) {
    const kiln::i64 size = call.args.m * Shape::resolve(call.problem).n;
    for (kiln::i64 first = thread * T.chunk; first < size; first += threads * T.chunk) {
      for (kiln::i64 i = first; i < kiln::least(first + T.chunk, size); ++i)
        call.args.y[i] += call.args.a * call.args.x[i];
    }
  }
};
