// transpose's cost and reference.
#include <array>
#include <cstddef>
#include <utility>

#include "jit/operations/bulk/test_tensor.hpp"
#include "jit/operations/test_data.hpp"
#include "kiln/operations/transpose_signature.hpp"

namespace kiln {
namespace detail {
namespace {

// Where y's element `index` is in x. It goes by the permutation's name, and so shares nothing with the
// kernels.
std::int64_t source_of(const TransposeProblem& problem, std::int64_t m, std::int64_t index) {
  const std::string_view order = enum_names(Permutation{}).at(static_cast<std::size_t>(problem.permutation));
  const std::array sizes = {m, problem.n, problem.k, problem.l};
  std::array<std::int64_t, 4> at = {};
  for (auto letter = order.rbegin(); letter != order.rend(); ++letter) {
    const std::size_t axis = std::string_view("mnkl").find(*letter);
    at.at(axis) = index % sizes.at(axis);
    index /= sizes.at(axis);
  }
  return ((at[0] * problem.n + at[1]) * problem.k + at[2]) * problem.l + at[3];
}

}  // namespace
}  // namespace detail

Workload TransposeSignature::workload_for(Element type, const Problem& problem, std::int64_t m,
                                          std::uint64_t seed) {
  using namespace detail;
  Random random(seed);
  const std::int64_t few = smaller_extent(m, bulk::elements_of(problem, 1));
  // A kernel may treat unaligned pointers apart only where m is large.
  const std::int64_t unaligned = bulk::elements_of(problem, m) <= 1 << 22 ? m : few;
  Workload workload;
  for (const auto& [extent, skewed] : {std::pair{m, false}, {few, false}, {unaligned, true}}) {
    const std::int64_t count = bulk::elements_of(problem, extent);
    const TestTensor x(type, count, [&](std::int64_t /*index*/) { return random.bell(); });
    Case& made = workload.cases.emplace_back(
        case_of(skewed ? "unaligned pointers" : "typical values", TransposeCall{{}, {.m = extent}, problem}));
    made.inputs.push_back(x.array("x", offsetof(TransposeCall, args.x), skewed));
    Output y = output_tensor(offsetof(TransposeCall, args.y), type, Holds::finite_floats, count, skewed);
    for (const std::int64_t i : sample_indices(count, 1 << 16, random))
      y.expected.push_back({i, x.at(source_of(problem, extent, i))});
    made.outputs.push_back(std::move(y));
  }
  return workload;
}

Cost TransposeSignature::cost_for(Element type, const Problem& problem, std::int64_t m) {
  return {2 * static_cast<double>(bulk::elements_of(problem, m) * bytes_of(type)), 0};
}

}  // namespace kiln
