// swiglu's cost and reference.
#include "kiln/operations/swiglu.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "jit/operations/product_cases.hpp"

namespace kiln::detail {
namespace {

double exact_silu(double g) { return g / (1 + std::exp(-g)); }

// The gate's error passes through the steepest chord within its 7 sigma, which a tangent would understate
// near silu's minimum and in its tail.
Estimate gated(const Estimate& gate, const Estimate& up) {
  const double activation = exact_silu(gate.value);
  Estimate product{activation * up.value};
  const double own = square(3 * 0x1p-24 * product.value) + square(1e-30 * (1 + std::abs(up.value)));
  for (std::size_t level = 0; level < product.variance.size(); ++level) {
    double passed = 0;
    for (const double sigmas : {-7, -3, -1, 1, 3, 7}) {
      const double moved = exact_silu(gate.value + sigmas * std::sqrt(gate.variance.at(level)));
      passed = std::max(passed, square((moved - activation) / sigmas));
    }
    product.variance.at(level) = passed * (square(up.value) + 9 * up.variance.at(level)) +
                                 square(activation) * up.variance.at(level) + own;
  }
  return product;
}

// A few large outputs hold most of the error, so the sum has only as many degrees of freedom as they are.
std::size_t outputs_that_count(const std::vector<Expected>& outputs) {
  double squares = 0;
  double fourths = 0;
  for (const Expected& output : outputs) {
    squares += square(output.sigma.back());
    fourths += square(square(output.sigma.back()));
  }
  return static_cast<std::size_t>(std::max(square(squares) / fourths, 1.0));
}

Case swiglu_case(const SwiGluProblem& problem, const TestWeights& gate, const TestWeights& up,
                 const CaseRecipe& recipe, Random& random) {
  const SwiGluCall call{
      {},
      {.m = recipe.m, .x_stride = recipe.x_stride(problem.k), .y_stride = recipe.y_stride(problem.n)},
      problem};
  const std::int64_t stride = stride_or(call.args.y_stride, problem.n);
  // In F16, a product of two sums has room only if both stay below 256, however long the rows.
  const auto narrow = static_cast<float>(std::min(1.0, 64 / std::sqrt(static_cast<double>(problem.k))));
  const TestMatrix x = problem.y_type == Element::f16 && recipe.values == TestMatrix::Values::typical
                           ? TestMatrix(problem.x_type, recipe.m, problem.k, recipe.values, narrow, random)
                           : recipe.activations(problem.x_type, problem.y_type, recipe.m, problem.k, random);
  Case made = recipe.start(call);
  made.inputs.push_back(
      x.array("x", offsetof(SwiGluCall, args.x), stride_or(call.args.x_stride, problem.k), recipe.skewed));

  std::vector<Estimate> gates;
  Random same_sample = random;
  sample_products(
      gate, rows_of(x), recipe.m, problem.n, same_sample,
      [&](std::int64_t /*i*/, std::int64_t /*j*/, Estimate estimate) { gates.push_back(estimate); });
  Output y = output_matrix("y", offsetof(SwiGluCall, args.y), problem.y_type, recipe.m, problem.n, stride,
                           recipe.skewed);
  sample_products(up, rows_of(x), recipe.m, problem.n, random,
                  [&](std::int64_t i, std::int64_t j, Estimate estimate) {
                    y.expected.push_back(
                        gated(gates[y.expected.size()], estimate).stored(i * stride + j, problem.y_type));
                  });
  // Rows that repeat add no freedom either.
  const auto repeats = static_cast<std::size_t>(ceil_div(problem.n, gate.period()));
  y.slack = slack_for(std::max<std::size_t>(outputs_that_count(y.expected) / repeats, 1), problem.k);
  made.outputs.push_back(std::move(y));
  return made;
}

}  // namespace

Workload swiglu_workload(const Format& format, const SwiGluProblem& problem, std::int64_t m,
                         std::uint64_t seed) {
  Random random(seed);
  const TestWeights gate(format, problem.n, problem.k, random);
  const TestWeights up(format, problem.n, problem.k, random);
  Workload workload;
  workload.weights.push_back(gate.array("gate", offsetof(SwiGluCall, args.gate), problem.layout));
  workload.weights.push_back(up.array("up", offsetof(SwiGluCall, args.up), problem.layout));
  for (const CaseRecipe& recipe : case_recipes(m))
    workload.cases.push_back(swiglu_case(problem, gate, up, recipe, random));
  return workload;
}

Cost swiglu_cost(const Format& format, const SwiGluProblem& problem, std::int64_t m) {
  const std::int64_t per_row = problem.k * bytes_of(problem.x_type) + problem.n * bytes_of(problem.y_type);
  return {2 * weight_bytes(format, problem.n, problem.k) + static_cast<double>(m * per_row),
          2 * product_flops(m, problem.n, problem.k)};
}

}  // namespace kiln::detail
