// layernorm's cost and reference.
#include <algorithm>
#include <cmath>
#include <cstddef>

#include "jit/operations/bulk/row_cases.hpp"
#include "kiln/operations/layernorm_signature.hpp"

namespace kiln {
namespace detail {
namespace {

// The error is relative to the deviation, however large the mean is. Null stands for no gain, or no bias.
std::vector<RowValue> layernorm_reference(std::span<const float> x, const TestTensor* gain,
                                          const TestTensor* bias, float eps) {
  const auto n = static_cast<double>(x.size());
  double above_first = 0;
  for (const double value : x) above_first += value - x[0];
  const double mean = x.empty() ? 0 : x[0] + above_first / n;
  double squares = 0;
  for (const double value : x) squares += (value - mean) * (value - mean);
  const double spread = squares / n + eps;
  const double scale = spread == 0 ? 0 : 1 / std::sqrt(spread);
  std::vector<RowValue> y;
  y.reserve(x.size());
  for (const double value : x) {
    const double factor = gain != nullptr ? gain->at(std::ssize(y)) : 1;
    const double scaled = (value - mean) * scale * factor;
    y.push_back({scaled + (bias != nullptr ? bias->at(std::ssize(y)) : 0),
                 f32_rounding * (5 * std::abs(scaled) + 3 * std::abs(factor))});
  }
  return y;
}

}  // namespace
}  // namespace detail

Workload LayerNormSignature::workload_for(Element type, const Problem& problem, std::int64_t m,
                                          std::uint64_t seed) {
  using namespace detail;
  Random random(seed);
  const std::int64_t n = problem.n;
  const RowKind typical = [&](std::int64_t /*column*/) { return random.bell(); };
  const RowKind constant = [](std::int64_t /*column*/) { return 1234.567F; };
  const std::vector<RowKind> extremes = {
      [&](std::int64_t j) { return 1e4F + typical(j) * (type == Element::f16 ? 8 : 0.01F); },
      [&](std::int64_t j) { return j == n - 1 ? 6e4F : typical(j); },
      [&](std::int64_t j) { return 1e-3F * typical(j); },  // so small that eps decides
      [&](std::int64_t j) { return typical(j) - 100.0F * static_cast<float>(j) / static_cast<float>(n); },
      constant,
  };
  std::vector<RowRecipe> recipes = row_recipes(m, n, typical, extremes);
  recipes.push_back({"equal values with no eps", std::min<std::int64_t>(m, 2), {constant, typical}});

  const TestTensor gain(Element::f32, n, typical);
  const TestTensor bias(Element::f32, n, typical);
  Workload workload;
  for (const RowRecipe& recipe : recipes) {
    // Both in the timed case; then each of the four choices in turn.
    const std::size_t number = workload.cases.size();
    const bool is_last = number + 1 == recipes.size();
    const bool with_gain = number % 4 < 2 && !is_last;
    const bool with_bias = number % 2 == 0;
    const LayerNormCall call{{},
                             {.m = recipe.m,
                              .eps = is_last ? 0 : 1e-5F,
                              .x_stride = recipe.x_stride(n),
                              .y_stride = recipe.y_stride(n)},
                             problem};
    Case& made = workload.cases.emplace_back(case_of(recipe.name, call));
    if (with_gain)
      made.inputs.push_back(gain.array("gain", offsetof(LayerNormCall, args.gain), recipe.skewed));
    if (with_bias)
      made.inputs.push_back(bias.array("bias", offsetof(LayerNormCall, args.bias), recipe.skewed));
    const auto reference = [&](std::span<const float> x) {
      return layernorm_reference(x, with_gain ? &gain : nullptr, with_bias ? &bias : nullptr, call.args.eps);
    };
    add_rows(made, recipe, {type, n, offsetof(LayerNormCall, args.x), offsetof(LayerNormCall, args.y)},
             reference, random);
  }
  return workload;
}

Cost LayerNormSignature::cost_for(Element type, const Problem& problem, std::int64_t m) {
  const auto elements = static_cast<double>(m * problem.n);
  return {2 * elements * bytes_of(type) + 8 * static_cast<double>(problem.n), 7 * elements};
}

}  // namespace kiln
