// matmul's limits, cost and reference.
#include "kiln/operations/matmul.hpp"

#include <cstddef>
#include <optional>

#include "jit/operations/product_cases.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t matmul_at(std::size_t in_args) { return offsetof(MatMulCall, args) + in_args; }

constexpr std::size_t checked_matrices = 4;

// A small F32 matrix, or one in a form that no model's weights have, is an operand like x: a program has it
// in cache when it multiplies.
bool has_model_weights(const Format& format, const MatMulProblem& problem) {
  const bool is_small = format.element == Element::f32 && problem.layout == Layout::gguf &&
                        weight_bytes(format, problem.n, problem.k) <= 1 << 20;
  return is_plain(problem) && !is_small;
}

// `batch` matrices of `lines` x k, each stored as k rows that are `stride` apart, with NaN between them.
template <class LineOf>
Array transposed(Array array, Element element, const MatMulProblem& problem, std::int64_t lines,
                 std::int64_t stride, const LineOf& line_of) {
  array.bytes = output_matrix({}, 0, element, problem.batch * problem.k, lines, stride, false).array.bytes;
  array.pattern.assign(array.bytes, std::byte{0xFF});
  for (std::int64_t line = 0; line < problem.batch * lines; ++line) {
    std::int64_t index = line / lines * problem.k * stride + line % lines;
    for (const float value : line_of(line)) {
      store_element(element, array.pattern.data(), index, value);
      index += stride;
    }
  }
  return array;
}

class MatMulCases {
 public:
  MatMulCases(const Format& format, const MatMulProblem& problem, Random& random)
      : format_(format), problem_(problem), random_(random) {
    if (problem.batch * problem.n * problem.k != 0)
      weights_.emplace(format, problem.batch * problem.n, problem.k, random);
  }

  [[nodiscard]] Array weights() const {
    Array array{"weights", matmul_at(offsetof(MatMulArgs, weights)), 0, {}};
    if (!weights_) return array;
    if (!problem_.weights_transposed)
      return weights_->array(array.name, array.pointer_offset, problem_.layout);
    return transposed(array, *format_.element, problem_, problem_.n, problem_.n,
                      [&](std::int64_t line) { return weights_->row(line); });
  }

  Case make(const CaseRecipe& recipe) {
    const MatMulProblem& p = problem_;
    const MatMulCall call{{},
                          {.m = recipe.m,
                           .x_stride = recipe.x_stride(p.x_transposed ? recipe.m : p.k),
                           .y_stride = recipe.y_stride(p.n)},
                          p};
    const std::int64_t rows = p.batch * recipe.m;
    const std::int64_t stride = y_stride(p, call.args);
    const auto typical = TestMatrix::Values::typical;
    const TestMatrix x = recipe.activations(p.x_type, p.y_type, rows, p.k, random_);
    const TestMatrix bias(Element::f32, p.bias ? 1 : 0, p.n, typical, 1, random_);
    const TestMatrix residual(p.y_type, p.residual ? rows : 0, p.n, typical, 1, random_);

    Case made = recipe.start(call);
    made.inputs.push_back(x_array(x, call.args, recipe.skewed));
    if (p.bias)
      made.inputs.push_back(bias.array("bias", matmul_at(offsetof(MatMulArgs, bias)), p.n, recipe.skewed));
    if (p.residual) {
      made.inputs.push_back(
          residual.array("residual", matmul_at(offsetof(MatMulArgs, residual)), stride, recipe.skewed));
    }

    Output y =
        output_matrix("y", matmul_at(offsetof(MatMulArgs, y)), p.y_type, rows, p.n, stride, recipe.skewed);
    sample(x, recipe.m, [&](std::int64_t i, std::int64_t j, Estimate estimate) {
      if (p.bias) estimate.add(bias.row(0)[static_cast<std::size_t>(j)]);
      if (p.residual) estimate.add(residual.row(i)[static_cast<std::size_t>(j)]);
      y.expected.push_back(estimate.stored(i * stride + j, p.y_type));
    });
    y.slack = slack_for(y.expected.size(), p.k);
    made.outputs.push_back(std::move(y));
    return made;
  }

 private:
  [[nodiscard]] Array x_array(const TestMatrix& x, const MatMulArgs& args, bool skewed) const {
    const std::size_t pointer = matmul_at(offsetof(MatMulArgs, x));
    const std::int64_t stride = x_stride(problem_, args);
    if (!problem_.x_transposed) return x.array("x", pointer, stride, skewed);
    const Array empty = output_matrix("x", pointer, problem_.x_type, 0, 0, 0, skewed).array;
    return transposed(empty, problem_.x_type, problem_, args.m, stride, rows_of(x));
  }

  // The `i` that is visited counts through all the matrices.
  void sample(const TestMatrix& x, std::int64_t m, const VisitProduct& visit) {
    for (const std::int64_t matrix : sample_indices(problem_.batch, checked_matrices, random_)) {
      const std::int64_t first = matrix * m;
      if (weights_) {
        sample_products(
            *weights_, [&](std::int64_t i) { return x.row(first + i); }, m, problem_.n, random_,
            [&](std::int64_t i, std::int64_t j, Estimate estimate) { visit(first + i, j, estimate); },
            matrix * problem_.n);
        continue;
      }
      for (const std::int64_t i : sample_indices(m, 64, random_)) {
        for (const std::int64_t j : sample_indices(problem_.n, 1024, random_)) visit(first + i, j, {});
      }
    }
  }

  Format format_;
  MatMulProblem problem_;
  Random& random_;
  std::optional<TestWeights> weights_;
};

}  // namespace

void validate_matmul(const Format& format, const MatMulProblem& problem) {
  MatMulSignature::check_shape(problem, format.name, format.block_weights);
}

Workload matmul_workload(const Format& format, const MatMulProblem& problem, std::int64_t m,
                         std::uint64_t seed) {
  Random random(seed);
  MatMulCases maker(format, problem, random);
  const Array weights = maker.weights();
  Workload workload;
  if (has_model_weights(format, problem)) workload.weights.push_back(weights);
  for (const CaseRecipe& recipe : case_recipes(m)) {
    Case& made = workload.cases.emplace_back(maker.make(recipe));
    if (workload.weights.empty()) made.inputs.push_back(weights);
  }
  return workload;
}

Cost matmul_cost(const Format& format, const MatMulProblem& problem, std::int64_t m) {
  const std::int64_t per_row = problem.k * bytes_of(problem.x_type) +
                               problem.n * bytes_of(problem.y_type) * (problem.residual ? 2 : 1);
  const auto batch = static_cast<double>(problem.batch);
  const double weights = batch * weight_bytes(format, problem.n, problem.k);
  const double others = batch * static_cast<double>(m * per_row) + (problem.bias ? 4.0 * problem.n : 0);
  // Weights that count as an operand are held once for each case, on the host and on the device.
  return {weights + others, batch * product_flops(m, problem.n, problem.k),
          has_model_weights(format, problem) ? 0 : 7 * weights + 3 * others};
}

}  // namespace kiln::detail
