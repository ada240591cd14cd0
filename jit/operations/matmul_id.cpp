// matmul_id's cost and reference.
//
// The test weights hold only the experts that m tokens use, and the timed case uses them all. The tuner keeps
// weights cold by rotating through copies, which would fail if most of each copy were never read.
#include "kiln/operations/matmul_id.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <limits>
#include <numeric>

#include "jit/operations/product_cases.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t checked_pairs = 512;
constexpr std::size_t checks_per_pair = 4;

// For each pair. A token's experts differ; the first tokens cover all that are held, and the rest pick at
// random.
std::vector<i32> routed_ids(const MatMulIdProblem& problem, std::int64_t m, std::int64_t held,
                            Random& random) {
  std::vector<i32> experts(static_cast<std::size_t>(held));
  std::iota(experts.rbegin(), experts.rend(), 0);
  std::vector<i32> ids;
  for (std::int64_t token = 0; token < m; ++token) {
    const bool covers = token * problem.used < held;
    for (std::int64_t slot = 0; slot < problem.used; ++slot) {
      if (!covers)
        std::swap(experts[static_cast<std::size_t>(slot)],
                  experts[static_cast<std::size_t>(slot + random.below(held - slot))]);
      ids.push_back(experts[static_cast<std::size_t>(covers ? (token * problem.used + slot) % held : slot)]);
    }
  }
  return ids;
}

// Every second id is out of range, and the others all name one expert, even within a token.
void spoil(std::vector<i32>& ids, const MatMulIdProblem& problem) {
  const std::array<i32, 4> wrong = {static_cast<i32>(problem.experts), -1, std::numeric_limits<i32>::max(),
                                    std::numeric_limits<i32>::min()};
  const i32 only = ids.front();
  for (std::size_t pair = 0; pair < ids.size(); ++pair)
    ids[pair] = pair % 2 == 0 ? wrong.at(pair / 2 % wrong.size()) : only;
}

Array ids_array(const std::vector<i32>& ids, std::int64_t used, std::int64_t stride, bool skewed) {
  const std::int64_t count = (std::ssize(ids) / used - 1) * stride + used;
  Bytes bytes(static_cast<std::size_t>(4 * count), std::byte{0xFF});
  for (std::int64_t pair = 0; pair < std::ssize(ids); ++pair)
    std::memcpy(bytes.data() + 4 * (pair / used * stride + pair % used), ids.data() + pair, 4);
  return {"ids", offsetof(MatMulIdCall, args.ids), bytes.size(), std::move(bytes), skewed ? 4U : 0U};
}

// Checks a few outputs of many pairs, and the first pair's expert as fully as a matmul.
void expect(Output& y, const MatMulIdProblem& problem, const TestWeights& weights, const TestMatrix& x,
            const std::vector<i32>& ids, Random& random) {
  const auto add = [&](std::int64_t pair, std::int64_t j, const Estimate& estimate) {
    y.expected.push_back(estimate.stored(pair * y.stride + j, problem.y_type));
  };
  const auto x_of = [&](std::int64_t pair) { return x.row(x_row_of(problem, static_cast<int>(pair))); };
  const auto is_known = [&](i32 id) { return id >= 0 && id < problem.experts; };
  for (const std::int64_t pair : sample_indices(std::ssize(ids), checked_pairs, random)) {
    const i32 id = ids[static_cast<std::size_t>(pair)];
    for (const std::int64_t j : sample_indices(problem.n, checks_per_pair, random)) {
      add(pair, j,
          is_known(id)
              ? dot_reference(weights.row(id * rows_of_expert(problem) + j), x_of(pair), TestWeights::typical)
              : Estimate{});
    }
  }
  const auto expert = std::ranges::find_if(ids, is_known);
  if (expert == ids.end()) return;
  std::vector<std::int64_t> group;
  for (std::int64_t pair = 0; pair < std::ssize(ids); ++pair) {
    if (ids[static_cast<std::size_t>(pair)] == *expert) group.push_back(pair);
  }
  const auto pair_at = [&](std::int64_t i) { return group[static_cast<std::size_t>(i)]; };
  sample_products(
      weights, [&](std::int64_t i) { return x_of(pair_at(i)); }, std::ssize(group), problem.n, random,
      [&](std::int64_t i, std::int64_t j, Estimate estimate) { add(pair_at(i), j, estimate); },
      *expert * rows_of_expert(problem));
}

Case experts_case(const MatMulIdProblem& problem, const TestWeights& weights, const CaseRecipe& recipe,
                  const std::vector<i32>& ids, Random& random) {
  const MatMulIdArgs args{.m = recipe.m,
                          .x_stride = recipe.x_stride(problem.k),
                          .y_stride = recipe.y_stride(problem.n),
                          .ids_stride = recipe.x_stride(problem.used)};
  const TestMatrix x =
      recipe.activations(problem.x_type, problem.y_type, rows_of_x(problem, recipe.m), problem.k, random);
  Case made = recipe.start(MatMulIdCall{{}, args, problem});
  made.inputs.push_back(
      x.array("x", offsetof(MatMulIdCall, args.x), stride_or(args.x_stride, problem.k), recipe.skewed));
  made.inputs.push_back(
      ids_array(ids, problem.used, stride_or(args.ids_stride, problem.used), recipe.skewed));
  Output y = output_matrix("y", offsetof(MatMulIdCall, args.y), problem.y_type, std::ssize(ids), problem.n,
                           stride_or(args.y_stride, problem.n), recipe.skewed);
  expect(y, problem, weights, x, ids, random);
  // Outputs of one expert and one row of x may be all that is checked, some of them twice.
  y.slack = slack_for(static_cast<std::size_t>(problem.n), problem.k);
  made.outputs.push_back(std::move(y));
  return made;
}

}  // namespace

Workload matmul_id_workload(const Format& format, const MatMulIdProblem& problem, std::int64_t m,
                            std::uint64_t seed) {
  Random random(seed);
  const std::int64_t held = experts_in_use(problem, m);
  const TestWeights weights(format, held * rows_of_expert(problem), problem.k, random);
  Workload workload;
  workload.weights.push_back(weights.array("weights", offsetof(MatMulIdCall, args.weights), problem.layout));
  for (const CaseRecipe& recipe : case_recipes(m))
    workload.cases.push_back(
        experts_case(problem, weights, recipe, routed_ids(problem, recipe.m, held, random), random));
  const CaseRecipe wrong{"ids out of range", std::min<std::int64_t>(m, 9), TestMatrix::Values::typical,
                         false};
  std::vector<i32> ids = routed_ids(problem, wrong.m, held, random);
  spoil(ids, problem);
  workload.cases.push_back(experts_case(problem, weights, wrong, ids, random));
  return workload;
}

Cost matmul_id_cost(const Format& format, const MatMulIdProblem& problem, std::int64_t m) {
  const std::int64_t pairs = m * problem.used;
  const std::int64_t bytes = rows_of_x(problem, m) * problem.k * bytes_of(problem.x_type) +
                             pairs * (4 + problem.n * bytes_of(problem.y_type));
  const double weights =
      static_cast<double>(experts_in_use(problem, m)) * weight_bytes(format, problem.n, problem.k);
  return {weights + static_cast<double>(bytes), product_flops(pairs, problem.n, problem.k),
          weights + 3 * static_cast<double>(bytes)};
}

}  // namespace kiln::detail
