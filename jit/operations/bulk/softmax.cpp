// softmax's cost and reference.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>

#include "jit/operations/bulk/row_cases.hpp"
#include "kiln/operations/softmax_signature.hpp"

namespace kiln {
namespace detail {
namespace {

// An exponent is rounded, and then multiplied by log2(e), so its power's error grows with its size. Results
// below the smallest normal float may be 0.
std::vector<RowValue> softmax_reference(std::span<const float> x) {
  double peak = -HUGE_VAL;
  for (const double value : x) peak = std::max(peak, value);
  if (std::isinf(peak)) peak = 0;
  std::vector<RowValue> y;
  y.reserve(x.size());
  double sum = 0;
  for (const double value : x) {
    y.push_back({std::exp(value - peak), 6 + 2 * std::min(peak - value, 100.0)});
    sum += y.back().value;
  }
  for (RowValue& result : y) {
    result.value = sum == 0 ? 0 : result.value / sum;
    result.sigma = result.sigma * f32_rounding * result.value + 0x1p-125;
  }
  return y;
}

}  // namespace
}  // namespace detail

Workload SoftmaxSignature::workload_for(Element type, const Problem& problem, std::int64_t m,
                                        std::uint64_t seed) {
  using namespace detail;
  Random random(seed);
  const std::int64_t n = problem.n;
  const float lowest = type == Element::f16 ? -65504 : std::numeric_limits<float>::lowest();
  const RowKind typical = [&](std::int64_t /*column*/) { return 3 * random.bell(); };
  const std::vector<RowKind> extremes = {
      [&](std::int64_t j) { return 1e4F + typical(j); },
      [&](std::int64_t j) { return j < n / 2 ? -math::infinity : typical(j) - 1e4F; },
      [&](std::int64_t j) { return j == n - 1   ? 1e4F
                                   : j % 3 == 0 ? lowest
                                                : typical(j); },
      [&](std::int64_t /*column*/) { return -math::infinity; },
      [&](std::int64_t j) { return j == n / 2 ? NAN : typical(j); },
      [&](std::int64_t j) { return j == 0 ? 0.3F : 0.1F; },  // equal terms round alike
  };
  Workload workload;
  for (const RowRecipe& recipe : row_recipes(m, n, typical, extremes)) {
    const SoftmaxCall call{
        {}, {.m = recipe.m, .x_stride = recipe.x_stride(n), .y_stride = recipe.y_stride(n)}, problem};
    add_rows(workload.cases.emplace_back(case_of(recipe.name, call)), recipe,
             {type, n, offsetof(SoftmaxCall, args.x), offsetof(SoftmaxCall, args.y)}, softmax_reference,
             random);
  }
  return workload;
}

Cost SoftmaxSignature::cost_for(Element type, const Problem& problem, std::int64_t m) {
  const auto elements = static_cast<double>(m * problem.n);
  return {2 * elements * bytes_of(type), 5 * elements};
}

}  // namespace kiln
