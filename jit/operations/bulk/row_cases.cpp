#include "jit/operations/bulk/row_cases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/operations/test_data.hpp"
#include "kernel_templates/common/parts.hpp"

namespace kiln::detail {

std::vector<RowRecipe> row_recipes(std::int64_t m, std::int64_t n, const RowKind& typical,
                                   const std::vector<RowKind>& extremes) {
  std::vector<RowRecipe> recipes = {{"typical values", m, {typical}},
                                    {"odd strides", smaller_extent(m, n), {typical}, true}};
  for (auto first = extremes.begin(); first != extremes.end();) {
    const std::int64_t rows = std::min<std::int64_t>(m, extremes.end() - first);
    recipes.push_back({"extreme values", rows, {first, first + rows}});
    first += rows;
  }
  return recipes;
}

void add_rows(Case& made, const RowRecipe& recipe, const RowArrays& arrays, const RowReference& reference,
              Random& random) {
  const std::int64_t n = arrays.n;
  const std::int64_t x_stride = stride_or(recipe.x_stride(n), n);
  const std::int64_t y_stride = stride_or(recipe.y_stride(n), n);
  const auto span_of = [&](std::int64_t stride) { return n == 0 ? 0 : (recipe.m - 1) * stride + n; };
  // The rows repeat, after an odd number of them.
  const std::int64_t distinct =
      std::max(std::ssize(recipe.kinds), TestTensor::long_period / (n + 1) / 2 + 2) | 1;
  const auto value = [&](std::int64_t i) {
    const RowKind& kind = recipe.kinds[static_cast<std::size_t>(i / x_stride) % recipe.kinds.size()];
    return i % x_stride < n ? kind(i % x_stride) : NAN;
  };
  const TestTensor x(arrays.type, span_of(x_stride), value, distinct * x_stride);
  made.inputs.push_back(x.array("x", arrays.x_offset, recipe.skewed));

  Output y =
      output_tensor(arrays.y_offset, arrays.type, Holds::finite_floats, span_of(y_stride), recipe.skewed);
  y.width = n;
  y.stride = std::max<std::int64_t>(y_stride, 1);
  const std::int64_t checked_rows = std::clamp<std::int64_t>(
      (1 << 19) / (n + 1), std::max<std::int64_t>(std::ssize(recipe.kinds), 3), 1024);
  const std::vector<std::int64_t> rows =
      sample_indices(recipe.m, static_cast<std::size_t>(checked_rows), random);
  const std::vector<std::int64_t> columns = sample_indices(n, (std::size_t{1} << 16) / rows.size(), random);
  std::vector<float> row(static_cast<std::size_t>(n));
  for (const std::int64_t i : rows) {
    for (std::int64_t j = 0; float& element : row) element = x.at(i * x_stride + j++);
    const std::vector<RowValue> results = reference(row);
    for (const std::int64_t j : columns) {
      const RowValue& result = results[static_cast<std::size_t>(j)];
      if (std::isnan(result.value)) y.holds = Holds::any_floats;
      y.expected.push_back(expected_of(i * y_stride + j, result.value, result.sigma, arrays.type));
    }
  }
  made.outputs.push_back(std::move(y));
}

}  // namespace kiln::detail
