// The part of matmul that depends on no quant type and needs no library: what its kernels build on.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernel_templates/common/matmul.hpp"
#include "kiln/operations/checks.hpp"
#include "kiln/plan.hpp"
#include "kiln/policy/reflect.hpp"

namespace kiln {

struct MatMulSignature {
  using Signature = MatMulSignature;
  using Problem = MatMulProblem;
  using Args = MatMulArgs;

  static constexpr std::string_view name = "matmul";
  static constexpr int call_version = 2;  // raise it with any change to Args or Problem

  static constexpr Member<&Problem::m> extent{};
  static constexpr auto shape = members<&Problem::n, &Problem::k>;
  static constexpr auto settings =
      members<&Problem::layout, &Problem::precision, &Problem::x_type, &Problem::y_type, &Problem::bias,
              &Problem::residual, &Problem::batch, &Problem::x_transposed, &Problem::weights_transposed>;

  static constexpr std::int64_t max_size = detail::Checks::max_size;  // of m, n and k

  static constexpr std::int64_t extent_of(const Args& args) { return args.m; }
  static constexpr Precision precision_of(const Problem& problem) { return problem.precision; }

  // Refuses a shape that the quant type cannot have.
  static void check_shape(const Problem& problem, std::string_view quant, int block_weights) {
    const bool is_dense = block_weights == 1;
    checks.rows(problem.m);
    checks.size("n", problem.n, is_dense ? 0 : 1);
    checks.size("k", problem.k, is_dense ? 0 : 1);
    checks.size("batch", problem.batch, 0);
    checks.whole_blocks(problem.k, quant, block_weights);
    checks.elements("x", {problem.batch, problem.m.max, problem.k});
    checks.elements("weights", {problem.batch, problem.n, problem.k});
    checks.elements("y", {problem.batch, problem.m.max, problem.n});
    if (is_plain(problem)) return;
    if (!is_dense)
      checks.refuse("a batch or a transposed operand needs F32, F16 or BF16 weights, not " +
                    std::string(quant));
    if (problem.layout != Layout::gguf)
      checks.refuse("a batch, a transposed operand or an empty one needs layout=gguf");
  }

  // Refuses, before the launch, arguments that would fault.
  static void check(const Problem& problem, const Args& args, DeviceKind kind) {
    if (problem.batch == 0 || problem.n == 0) return;
    if (problem.k != 0) {
      checks.weights("weights", args.weights, kind);
      checks.matrix("x", args.x, problem.x_type, args.x_stride, problem.x_transposed ? "m" : "k",
                    problem.x_transposed ? args.m : problem.k);
    }
    checks.matrix("y", args.y, problem.y_type, args.y_stride, "n", problem.n);
    if (problem.bias) checks.pointer("bias", args.bias, 4);
    if (problem.residual) checks.pointer("residual", args.residual, bytes_of(problem.y_type));
    if ((!problem.bias && args.bias != nullptr) || (!problem.residual && args.residual != nullptr)) {
      checks.refuse("a bias or residual was passed, but the problem was prepared without one");
    }
  }

 private:
  static constexpr detail::Checks checks{name};
};

}  // namespace kiln
