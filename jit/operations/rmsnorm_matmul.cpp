// rmsnorm_matmul's cost and reference.
#include "kiln/operations/rmsnorm_matmul.hpp"

#include <cstddef>

#include "jit/operations/norm_reference.hpp"

namespace kiln::detail {
namespace {

using ThisCall = RmsNormMatMulCall;

Case normed_case(const RmsNormMatMulProblem& problem, const TestWeights& weights, const NormRecipe& recipe,
                 Random& random) {
  const ThisCall call{{},
                      {.m = recipe.m,
                       .eps = recipe.eps,
                       .x_stride = recipe.x_stride(problem.k),
                       .y_stride = recipe.y_stride(problem.n)},
                      problem};
  const std::int64_t stride = stride_or(call.args.y_stride, problem.n);
  const TestMatrix x = recipe.input(problem.x_type, problem.k, random);
  const TestMatrix gain(Element::f32, 1, problem.k, TestMatrix::Values::typical, 1, random);
  const TestMatrix bias(Element::f32, problem.bias ? 1 : 0, problem.n, TestMatrix::Values::typical, 1,
                        random);

  Case made = recipe.start(call);
  made.inputs.push_back(
      x.array("x", offsetof(ThisCall, args.x), stride_or(call.args.x_stride, problem.k), recipe.skewed));
  made.inputs.push_back(gain.array("gain", offsetof(ThisCall, args.gain), problem.k, recipe.skewed));
  if (problem.bias)
    made.inputs.push_back(bias.array("bias", offsetof(ThisCall, args.bias), problem.n, recipe.skewed));

  std::vector<std::vector<float>> normalized;
  for (std::int64_t i = 0; i < recipe.m; ++i) {
    const std::vector<double> row = norm_reference(x.row(i), gain.row(0), recipe.eps);
    normalized.emplace_back(row.begin(), row.end());
  }
  const RowOf row_of = [&](std::int64_t i) {
    return std::span<const float>(normalized[static_cast<std::size_t>(i)]);
  };

  Output y = output_matrix("y", offsetof(ThisCall, args.y), problem.y_type, recipe.m, problem.n, stride,
                           recipe.skewed);
  sample_products(weights, row_of, recipe.m, problem.n, random,
                  [&](std::int64_t i, std::int64_t j, Estimate product) {
                    Estimate estimate = with_norm_error(product);
                    if (problem.bias) estimate.add(bias.row(0)[static_cast<std::size_t>(j)]);
                    y.expected.push_back(estimate.stored(i * stride + j, problem.y_type));
                  });
  y.slack = slack_for(y.expected.size(), problem.k);
  made.outputs.push_back(std::move(y));
  return made;
}

}  // namespace

Workload rmsnorm_matmul_workload(const Format& format, const RmsNormMatMulProblem& problem, std::int64_t m,
                                 std::uint64_t seed) {
  Random random(seed);
  const TestWeights weights(format, problem.n, problem.k, random);
  Workload workload;
  workload.weights.push_back(weights.array("weights", offsetof(ThisCall, args.weights), problem.layout));
  for (const NormRecipe& recipe : norm_recipes(m))
    workload.cases.push_back(normed_case(problem, weights, recipe, random));
  return workload;
}

Cost rmsnorm_matmul_cost(const Format& format, const RmsNormMatMulProblem& problem, std::int64_t m) {
  const std::int64_t per_row = problem.k * bytes_of(problem.x_type) + problem.n * bytes_of(problem.y_type);
  const std::int64_t bytes = m * per_row + 4 * problem.k + (problem.bias ? 4 * problem.n : 0);
  return {weight_bytes(format, problem.n, problem.k) + static_cast<double>(bytes),
          product_flops(m, problem.n, problem.k) + 4 * static_cast<double>(m * problem.k)};
}

}  // namespace kiln::detail
