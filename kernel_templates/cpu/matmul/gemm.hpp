// Matmul for dense weights in every form, as a blocked product (dense/gemm.hpp) with x on the left.
#pragma once

#include "kernel_templates/common/matmul.hpp"
#include "kernel_templates/cpu/dense/gemm.hpp"

namespace kiln::cpu {

KILN_INLINE constexpr GemmSizes gemm_sizes(const MatMulProblem& problem, i64 m) {
  return {problem.batch,
          m,
          problem.n,
          problem.k,
          problem.x_type != Element::f32 || problem.x_transposed,
          problem.y_type != Element::f32};
}

inline namespace KILN_ISA {

template <class Q, GemmTuning T, class Shape, bool Packs>
struct GemmCode {
  using Call = MatMulCall;
  static constexpr int stages = 1;

  template <int Stage>
  __attribute__((flatten)) static void run(const Call& call, int thread, int threads) {
    using namespace dense;
    const MatMulProblem problem = Shape::resolve(call.problem);
    const MatMulArgs args = call.args;
    const Matrix x{problem.x_type, args.x, x_stride(problem, args)};
    const Matrix weights{Q::element, args.weights, problem.weights_transposed ? problem.n : problem.k};
    auto order = problem.weights_transposed ? PlainRight::Order::by_step : PlainRight::Order::by_column;
    if (problem.layout == Layout::rows16) order = PlainRight::Order::strips;
    multiply<T, Packs, Shape::resolve(MatMulProblem{}).n>(
        gemm_sizes(problem, args.m), call.workspace, thread, threads, [&](i64 matrix) KILN_LAMBDA {
          if (problem.batch == 1) matrix = 0;  // a constant then
          return Operands<PlainLeft, PlainRight>{
              {x.from(0, matrix * x_strides(problem, args).matrix), problem.x_transposed},
              {weights.from(0, matrix * problem.n * problem.k), order},
              {.type = problem.y_type,
               .data = args.y,
               .start = matrix * args.m * y_stride(problem, args),
               .stride = y_stride(problem, args),
               .column_bias = problem.bias ? args.bias : nullptr,
               .residual = problem.residual ? args.residual : nullptr}};
        });
  }
};

template <class Q, GemmTuning T, class Shape>
using PackedGemmCode = GemmCode<Q, T, Shape, true>;

template <class Q, GemmTuning T, class Shape>
using DirectGemmCode = GemmCode<Q, T, Shape, false>;

}  // namespace KILN_ISA
}  // namespace kiln::cpu
