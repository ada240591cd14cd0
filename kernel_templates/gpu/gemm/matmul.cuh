// matmul with dense weights, in every form, as a Form for code.cuh: x is a, and the weights are b.
#pragma once

#include "kernel_templates/gpu/gemm/code.cuh"
#include "kernel_templates/gpu/gemm/rounded_x.cuh"

namespace kiln::gpu::gemm {

// What the host knows of it too. `Tensor` is for tensor cores, whose operands have the weights' type.
template <class Q, bool Tensor>
struct MatMulFacts {
  static constexpr int value_bytes = Tensor ? 2 : 4;

  static KILN_INLINE constexpr bool rounds_x(const MatMulProblem& p) {
    return Tensor && p.x_type != Q::element;
  }
  static KILN_INLINE constexpr Sizes sizes_at(const MatMulProblem& p, i64 m) {
    return {p.batch, m, p.n, p.k};
  }

  static KILN_INLINE constexpr Feed feed_of(const MatMulProblem& p) {
    const bool is_odd = p.k * value_bytes % 16 != 0;
    return {
        value_bytes, !rounds_x(p) && (bytes_of(p.x_type) != value_bytes || (is_odd && !p.x_transposed)),
        bytes_of(Q::element) != value_bytes || (p.weights_transposed ? p.n * value_bytes % 16 != 0 : is_odd)};
  }

  static KILN_INLINE constexpr i64 sums_offset(const MatMulProblem& p, i64 m) {
    return rounds_x(p) ? RoundedX(Q::element, p, m).bytes : 0;
  }
};

template <class Q, bool Tensor, class Shape>
struct MatMulForm : MatMulFacts<Q, Tensor> {
  using Facts = MatMulFacts<Q, Tensor>;
  using Call = MatMulCall;
  static constexpr bool prepares = Tensor;
  static constexpr MatMulProblem plain = Shape::resolve(MatMulProblem{.x_type = Q::element});
  static constexpr MatMulProblem turned =
      Shape::resolve(MatMulProblem{.x_transposed = true, .weights_transposed = true});
  static constexpr Feed feed = Facts::feed_of(plain);

  static KILN_DEVICE Sizes sizes(const Call& call) {
    return Facts::sizes_at(Shape::resolve(call.problem), call.args.m);
  }

  static KILN_DEVICE u8* sums(const Call& call) {
    return scratch(call) + Facts::sums_offset(Shape::resolve(call.problem), call.args.m);
  }

  static KILN_DEVICE void prepare(const Call& call) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    if (Facts::rounds_x(problem)) Rounding<Q::element>(problem, call.args).run(scratch(call));
  }

  template <class Product>
  static KILN_DEVICE void multiply(Product& product, const Call& call) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    with_flag<plain.x_transposed, turned.x_transposed>(problem.x_transposed, [&](auto x_across) {
      with_flag<plain.weights_transposed, turned.weights_transposed>(
          problem.weights_transposed, [&](auto weights_across) {
            multiply_as<!decltype(x_across)::value, !decltype(weights_across)::value>(product, problem, call);
          });
    });
  }

  static KILN_DEVICE Results results(const Call& call, i64 matrix) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    const MatMulArgs& args = call.args;
    const u8* scales = scratch(call) + RoundedX(Q::element, problem, args.m).scales;
    return {.element = problem.y_type,
            .data = args.y,
            .first = matrix * args.m * y_stride(problem, args),
            .row_stride = y_stride(problem, args),
            .columns = problem.n,
            .bias = problem.bias ? Bias::by_column : Bias::none,
            .biases = args.bias,
            .has_scales = Facts::rounds_x(problem) && Q::element == Element::f16,
            .row_scales = reinterpret_cast<const float*>(scales) + matrix * args.m,
            .has_residual = problem.residual,
            .residual = args.residual};
  }

 private:
  static KILN_DEVICE u8* scratch(const Call& call) { return static_cast<u8*>(call.workspace.data); }

  template <bool XAlongK, bool WeightsAlongK, class Product>
  static KILN_DEVICE void multiply_as(Product& product, const MatMulProblem& problem, const Call& call) {
    const MatMulArgs& args = call.args;
    const i64 matrix = product.matrix();
    const i64 run = WeightsAlongK ? problem.k : problem.n;
    const Matrix<WeightsAlongK, feed.b_gathers> weights{
        Q::element,
        static_cast<const u8*>(args.weights) + matrix * weight_strides(problem).matrix * bytes_of(Q::element),
        problem.n, run, run};
    Matrix<XAlongK, feed.a_gathers> x{
        Tensor ? Q::element : problem.x_type,
        static_cast<const u8*>(args.x) + matrix * x_strides(problem, args).matrix * bytes_of(problem.x_type),
        args.m, x_stride(problem, args), XAlongK ? problem.k : args.m};
    const RoundedX copy(Q::element, problem, args.m);
    KILN_NO_UNROLL for (int term = Facts::rounds_x(problem) ? copy.terms - 1 : 0; term >= 0; --term) {
      if (Facts::rounds_x(problem)) {
        x.data = scratch(call) + 2 * (matrix * copy.terms + term) * copy.matrix;
        x.stride = x.run = copy.stride;
      }
      product.add(x, weights);
    }
  }
};

template <class Q, Tuning T, class Shape>
using SimtMatMul = Code<MatMulForm<Q, false, Shape>, SimtMath<Q, T>, T>;

template <class Q, Tuning T, class Shape>
using TensorMatMul = Code<MatMulForm<Q, true, Shape>, TensorMath<Q, T>, T>;

}  // namespace kiln::gpu::gemm
