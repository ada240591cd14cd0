// rmsnorm's cost and reference.
#include "kiln/operations/rmsnorm.hpp"

#include <cstddef>

#include "jit/operations/norm_reference.hpp"

namespace kiln {
namespace detail {
namespace {

constexpr std::size_t checked_outputs = 1 << 18;

Case rmsnorm_case(const RmsNormProblem& problem, const TestMatrix& gain, const NormRecipe& recipe,
                  Random& random) {
  const RmsNormCall call{{},
                         {.m = recipe.m,
                          .eps = recipe.eps,
                          .x_stride = recipe.x_stride(problem.n),
                          .y_stride = recipe.y_stride(problem.n)},
                         problem};
  const std::int64_t stride = stride_or(call.args.y_stride, problem.n);
  const TestMatrix x = recipe.input(problem.x_type, problem.n, random);
  Case made = recipe.start(call);
  made.inputs.push_back(
      x.array("x", offsetof(RmsNormCall, args.x), stride_or(call.args.x_stride, problem.n), recipe.skewed));

  Output y = output_matrix("y", offsetof(RmsNormCall, args.y), problem.y_type, recipe.m, problem.n, stride,
                           recipe.skewed);
  const std::vector<std::int64_t> rows = sample_indices(recipe.m, 1024, random);
  const std::vector<std::int64_t> columns = sample_indices(problem.n, checked_outputs / rows.size(), random);
  for (const std::int64_t i : rows) {
    const std::vector<double> row = norm_reference(x.row(i), gain.row(0), recipe.eps);
    for (const std::int64_t j : columns)
      y.expected.push_back(
          with_norm_error({row[static_cast<std::size_t>(j)]}).stored(i * stride + j, problem.y_type));
  }
  y.slack = 4;  // one output that rounds as badly as it can is at 3
  made.outputs.push_back(std::move(y));
  return made;
}

}  // namespace
}  // namespace detail

Workload RmsNorm::workload(const Problem& problem, std::int64_t m, std::uint64_t seed) {
  detail::Random random(seed);
  const detail::TestMatrix gain(Element::f32, 1, problem.n, detail::TestMatrix::Values::typical, 1, random);
  Workload workload;
  workload.weights.push_back(gain.array("gain", offsetof(RmsNormCall, args.gain), problem.n, false));
  for (const detail::NormRecipe& recipe : detail::norm_recipes(m))
    workload.cases.push_back(detail::rmsnorm_case(problem, gain, recipe, random));
  return workload;
}

Cost RmsNorm::cost(const Problem& problem, std::int64_t m) {
  const std::int64_t bytes = problem.n * (4 + m * (bytes_of(problem.x_type) + bytes_of(problem.y_type)));
  return {static_cast<double>(bytes), 4 * static_cast<double>(m * problem.n)};
}

}  // namespace kiln
