// reduction's cost and reference.
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "jit/operations/bulk/test_tensor.hpp"
#include "jit/operations/test_data.hpp"
#include "kiln/operations/reduction_signature.hpp"

namespace kiln {
namespace detail {
namespace {

struct FoldRecipe {
  const char* name;
  std::int64_t m;
  std::function<float(std::int64_t)> value;
  bool skewed = false;
};

// A sum's error follows its own size and its terms' root sum of squares, but not their number.
Expected fold_reference(Reduce function, Element type, const TestTensor& x, const bulk::Lines& lines,
                        std::int64_t output) {
  const std::int64_t start = output / lines.inner * lines.length * lines.inner + output % lines.inner;
  const double sign = function == Reduce::min ? -1 : 1;
  double sum = 0;
  double squares = 0;
  double best = -HUGE_VAL;
  std::int64_t where = -1;
  for (std::int64_t i = 0; i < lines.length; ++i) {
    const double value = sign * x.at(start + i * lines.inner);
    sum += value;
    squares += value * value;
    if (i == 0 || value > best || (std::isnan(value) && !std::isnan(best))) {
      best = value;
      where = i;
    }
  }
  if (function == Reduce::argmax) return {output, static_cast<double>(where)};
  if (function == Reduce::max || function == Reduce::min) return {output, sign * best};
  const double divisor = function == Reduce::mean ? static_cast<double>(lines.length) : 1;
  return expected_of(output, sum / divisor, 3 * f32_rounding * (std::abs(sum) + std::sqrt(squares)) / divisor,
                     type);
}

Case make_fold_case(const ReductionProblem& problem, Element type, const FoldRecipe& recipe, Random& random) {
  const auto lines = bulk::Lines::of(problem, recipe.m);
  const TestTensor x(type, bulk::elements_of(problem, recipe.m), recipe.value);
  Case made = case_of(recipe.name, ReductionCall{{}, {.m = recipe.m}, problem});
  made.inputs.push_back(x.array("x", offsetof(ReductionCall, args.x), recipe.skewed));

  Output y = output_tensor(offsetof(ReductionCall, args.y), type,
                           problem.function == Reduce::argmax ? Holds::indices : Holds::any_floats,
                           lines.outputs(), recipe.skewed);
  // An index of -1 would look like one that was never written.
  if (lines.length == 0) y.array.pattern = {std::byte{0x11}};
  const std::int64_t checked = std::clamp<std::int64_t>((1 << 22) / (lines.length + 1), 4, 1 << 15);
  for (const std::int64_t output : sample_indices(lines.outputs(), static_cast<std::size_t>(checked), random))
    y.expected.push_back(fold_reference(problem.function, type, x, lines, output));
  made.outputs.push_back(std::move(y));
  return made;
}

}  // namespace
}  // namespace detail

Workload ReductionSignature::workload_for(Element type, const Problem& problem, std::int64_t m,
                                          std::uint64_t seed) {
  using namespace detail;
  Random random(seed);
  const std::int64_t few = smaller_extent(m, bulk::elements_of(problem, 1));
  // Along m, a shorter line would skip the merging of parts.
  const std::int64_t other = problem.axis == 0 && bulk::elements_of(problem, m) <= 1 << 22 ? m : few;
  const std::int64_t length = std::max<std::int64_t>(bulk::Lines::of(problem, other).length, 1);
  // Zeros that crept in from past a line's end would win; and the sum must fit in F16.
  const float level =
      (problem.function == Reduce::min ? 0.1F : -0.1F) * std::min(1.0F, 1e5F / static_cast<float>(length));
  const auto typical = [&](std::int64_t /*index*/) { return random.bell(); };
  const auto special = [&](std::int64_t index) {
    const std::int64_t draw = random.below(2 * length + 2);
    return draw == 0 ? math::infinity : draw == 1 ? -math::infinity : draw < 4 ? NAN : typical(index);
  };
  std::vector<FoldRecipe> recipes = {
      {"typical values", m, typical},
      {"unaligned pointers", few, typical, true},
      {"ties of one sign", other,
       [&](std::int64_t /*index*/) { return random.below(length / 3 + 1) == 0 ? level : 2 * level; }},
      {"infinities and NaN", other, special},
      {"minus infinity", few, [](std::int64_t /*index*/) { return -math::infinity; }},
  };
  if (problem.axis == 0) recipes.push_back({"an empty axis", 0, typical});
  Workload workload;
  for (const FoldRecipe& recipe : recipes)
    workload.cases.push_back(make_fold_case(problem, type, recipe, random));
  return workload;
}

Cost ReductionSignature::cost_for(Element type, const Problem& problem, std::int64_t m) {
  const std::int64_t elements = bulk::elements_of(problem, m);
  const std::int64_t outputs = bulk::Lines::of(problem, m).outputs();
  const std::int64_t bytes =
      elements * bytes_of(type) + outputs * (problem.function == Reduce::argmax ? 8 : bytes_of(type));
  return {static_cast<double>(bytes), static_cast<double>(elements)};
}

}  // namespace kiln
