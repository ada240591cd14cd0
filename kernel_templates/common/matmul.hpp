// y[m, n] = x[m, k] times the transpose of W[n, k], plus an optional bias[n] and residual[m, n].
#pragma once

#include "kernel_templates/common/call.hpp"
#include "kernel_templates/common/element.hpp"

namespace kiln {

struct MatMulProblem {
  Range m = {};
  i64 n = 0;
  i64 k = 0;
  Layout layout = Layout::gguf;
  Precision precision = Precision::int8;
  Element x_type = Element::f32;
  Element y_type = Element::f32;
  bool bias = false;
  bool residual = false;
  // For F32, F16 and BF16 weights in Layout::gguf. Each operand but the bias holds `batch` matrices, whose
  // rows simply follow each other.
  i64 batch = 1;
  bool x_transposed = false;        // x is stored as [k, m]
  bool weights_transposed = false;  // W is stored as [k, n]
};

struct MatMulArgs {
  i64 m = 1;
  const void* weights = nullptr;
  const void* x = nullptr;
  void* y = nullptr;
  i64 x_stride = 0;                // elements from one row to the next; 0 means k, or m if x is transposed
  i64 y_stride = 0;                // the same for y and the residual; 0 means n
  const float* bias = nullptr;     // read only if the problem has one
  const void* residual = nullptr;  // likewise; of y's type, and it may be y itself
};

using MatMulCall = Call<MatMulArgs, MatMulProblem>;

KILN_INLINE i64 x_stride(const MatMulProblem& problem, const MatMulArgs& args) {
  if (args.x_stride != 0) return args.x_stride;
  return problem.x_transposed ? args.m : problem.k;
}

KILN_INLINE i64 y_stride(const MatMulProblem& problem, const MatMulArgs& args) {
  return args.y_stride != 0 ? args.y_stride : problem.n;
}

// One product of two untransposed matrices, neither of them empty: the only form that every kernel has.
KILN_INLINE constexpr bool is_plain(const MatMulProblem& problem) {
  return problem.batch == 1 && !problem.x_transposed && !problem.weights_transposed && problem.n != 0 &&
         problem.k != 0;
}

// Where an operand's elements are. `line` counts along m for x, and along n for the weights.
struct Strides {
  i64 matrix;
  i64 line;
  i64 depth;  // along k

  [[nodiscard]] KILN_INLINE constexpr i64 at(i64 in_batch, i64 in_lines, i64 in_k) const {
    return in_batch * matrix + in_lines * line + in_k * depth;
  }
};

KILN_INLINE Strides x_strides(const MatMulProblem& problem, const MatMulArgs& args) {
  const i64 stride = x_stride(problem, args);
  return problem.x_transposed ? Strides{problem.k * stride, 1, stride} : Strides{args.m * stride, stride, 1};
}

// Of dense weights in Layout::gguf.
KILN_INLINE constexpr Strides weight_strides(const MatMulProblem& problem) {
  const i64 matrix = problem.n * problem.k;
  return problem.weights_transposed ? Strides{matrix, 1, problem.n} : Strides{matrix, problem.k, 1};
}

// Finishes one output: x's row `column` times the weights' row `row`. In a batch, `column` counts
// through all the matrices.
KILN_INLINE void store_product(const MatMulProblem& problem, const MatMulArgs& args, i64 column, i64 row,
                               float sum) {
  const i64 index = column * y_stride(problem, args) + row;
  if (problem.bias) sum += args.bias[row];
  if (problem.residual) sum += load_element(problem.y_type, args.residual, index);
  store_element(problem.y_type, args.y, index, sum);
}

}  // namespace kiln
