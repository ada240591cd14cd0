// elementwise's cost and reference, and NumPy's rule for shapes.
#include "kiln/operations/elementwise.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <utility>

#include "jit/operations/bulk/test_tensor.hpp"
#include "jit/operations/test_data.hpp"

namespace kiln {
namespace detail {
namespace {

struct MapRecipe {
  const char* name;
  std::int64_t m;
  bool extreme;
  bool skewed;
};

// Where y's element `index` is in an operand.
std::int64_t index_in(const ElementwiseProblem& problem, std::int64_t m, AxisSet axes, std::int64_t index) {
  const std::array sizes = {m, problem.n, problem.k, problem.l};
  std::int64_t found = 0;
  std::int64_t stride = 1;
  for (int axis = 3; axis >= 0; --axis) {
    const std::int64_t size = sizes.at(static_cast<std::size_t>(axis));
    if (bulk::has_axis(axes, axis)) {
      found += index % size * stride;
      stride *= size;
    }
    index /= size;
  }
  return found;
}

// A function of the user's is its own reference, in F32 on the host. Nothing is known of how its error
// arises.
Expected map_reference(Function function, float (*own)(float, float), double a, double b, std::int64_t index,
                       Element type) {
  const auto within = [&](double value, double roundings, double floor = 0) {
    return expected_of(index, value, roundings * f32_rounding * std::abs(value) + floor, type);
  };
  switch (function) {
    case Function::add:
      return within(a + b, 0.5);
    case Function::multiply:
      return within(a * b, 0.5);
    case Function::relu:
      return within(a < 0 ? 0 : a, 0);
    case Function::gelu:
      return within(a < -40 ? 0 : a * std::erfc(-a / std::sqrt(2.0)) / 2, 2,
                    1.5e-7 * std::min(std::abs(a), 1.0));
    case Function::silu:
      return within(a / (1 + std::exp(-a)), 3 - std::clamp(a, -100.0, 0.0), 1e-36);
    default:
      return within(own(static_cast<float>(a), static_cast<float>(b)), 16,
                    16 * f32_rounding * (1 + std::abs(a) + std::abs(b)));
  }
}

float extreme_operand(Random& random) {
  constexpr std::array<float, 12> sizes = {0, 1e-4F, 0.5F, 1, 4, 6, 15, 88, 100, 1e4F, math::infinity, NAN};
  return sizes.at(static_cast<std::size_t>(random.below(sizes.size()))) *
         (random.below(2) == 0 ? 1.0F : -1.0F);
}

}  // namespace
}  // namespace detail

Workload ElementwiseSignature::workload_for(Element type, const Problem& problem, std::int64_t m,
                                            std::uint64_t seed, float (*own)(float, float), bool with_b) {
  using namespace detail;
  Random random(seed);
  const std::int64_t few = smaller_extent(m, bulk::elements_of(problem, 1));
  std::vector<MapRecipe> recipes = {{"typical values", m, false, false},
                                    {"unaligned pointers", few, false, true}};
  if (own == nullptr) recipes.push_back({"extreme values", few, true, false});

  Workload workload;
  for (const MapRecipe& recipe : recipes) {
    const auto operand = [&](AxisSet axes, bool is_used) {
      return TestTensor(type, is_used ? bulk::elements_inside(problem, recipe.m, axes, -1) : 1,
                        [&](std::int64_t /*index*/) {
                          return recipe.extreme ? extreme_operand(random) : 2 * random.bell();
                        });
    };
    const TestTensor a = operand(problem.a_axes, true);
    const TestTensor b = operand(problem.b_axes, with_b);
    Case& made =
        workload.cases.emplace_back(case_of(recipe.name, ElementwiseCall{{}, {.m = recipe.m}, problem}));
    made.inputs.push_back(a.array("a", offsetof(ElementwiseCall, args.a), recipe.skewed));
    if (with_b) made.inputs.push_back(b.array("b", offsetof(ElementwiseCall, args.b), false));

    const std::int64_t count = bulk::elements_of(problem, recipe.m);
    Output y = output_tensor(offsetof(ElementwiseCall, args.y), type,
                             recipe.extreme || own != nullptr ? Holds::any_floats : Holds::finite_floats,
                             count, recipe.skewed);
    for (const std::int64_t i : sample_indices(count, 1 << 16, random)) {
      y.expected.push_back(map_reference(own != nullptr ? Function::own : problem.function, own,
                                         a.at(index_in(problem, recipe.m, problem.a_axes, i)),
                                         b.at(index_in(problem, recipe.m, problem.b_axes, i)), i, type));
    }
    made.outputs.push_back(std::move(y));
  }
  return workload;
}

Cost ElementwiseSignature::cost_for(Element type, const Problem& problem, std::int64_t m, bool with_b) {
  const std::int64_t count = bulk::elements_of(problem, m);
  const auto size_of = [&](AxisSet axes) {
    return std::min(count, bulk::elements_inside(problem, m, axes, -1));
  };
  const std::int64_t moved = count + size_of(problem.a_axes) + (with_b ? size_of(problem.b_axes) : 0);
  return {static_cast<double>(moved * bytes_of(type)), static_cast<double>(count)};
}

ElementwiseProblem broadcast(const std::vector<std::int64_t>& a, const std::vector<std::int64_t>& b,
                             Function function) {
  const detail::BulkChecks checks{{ElementwiseSignature::name}};
  const std::size_t rank = std::max(a.size(), b.size());
  if (rank > bulk::max_rank) checks.refuse(fmt::format("a tensor has {} axes, but may have at most 4", rank));
  std::array<std::int64_t, bulk::max_rank> sizes = {1, 1, 1, 1};
  std::array<int, 2> axes = {15, 15};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto size_in = [&](const std::vector<std::int64_t>& shape) {
      return axis + shape.size() < rank ? 1 : shape[axis + shape.size() - rank];
    };
    const std::array given = {size_in(a), size_in(b)};
    if (given[0] != given[1] && given[0] != 1 && given[1] != 1) {
      checks.refuse(fmt::format("the shapes [{}] and [{}] do not broadcast: {} meets {}", fmt::join(a, ", "),
                                fmt::join(b, ", "), given[0], given[1]));
    }
    sizes.at(axis) = given[0] == 1 ? given[1] : given[0];
    for (std::size_t operand = 0; operand < 2; ++operand) {
      if (given.at(operand) != sizes.at(axis)) axes.at(operand) &= ~(1 << axis);
    }
  }
  const ElementwiseProblem problem{sizes[0],
                                   sizes[1],
                                   sizes[2],
                                   sizes[3],
                                   function,
                                   static_cast<AxisSet>(axes[0]),
                                   static_cast<AxisSet>(axes[1])};
  checks.tensor(problem);
  return problem;
}

}  // namespace kiln
