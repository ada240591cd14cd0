// The part of reduction that depends on no type: what its kernels build on.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "kernel_templates/common/reduction.hpp"
#include "kiln/operations/bulk.hpp"

namespace kiln {

constexpr std::array<std::string_view, 5> enum_names(Reduce /*tag*/) {
  return {"sum", "mean", "max", "min", "argmax"};
}

struct ReductionSignature : detail::BulkSignature<ReductionSignature, ReductionProblem, ReductionArgs> {
  static constexpr std::string_view name = "reduction";
  static constexpr int call_version = 1;  // raise it with any change to Args or Problem

  static constexpr auto shape = members<&Problem::n, &Problem::k, &Problem::l>;
  static constexpr auto settings = members<&Problem::function, &Problem::axis>;

  static constexpr std::int64_t longest_argmax = std::int64_t{1} << 31;

  // An empty axis still has a sum.
  static constexpr bool has_output(const Problem& problem, const Args& args) {
    return bulk::Lines::of(problem, args.m != 0 ? 1 : 0).outputs() != 0;
  }

  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    checks.tensor(problem);
    checks.named("function", problem.function);
    checks.size("axis", problem.axis, 0, bulk::max_rank - 1);
    check_length(problem, problem.m.max);
  }

  template <class Type>
  static void check_as(const Problem& problem, const Args& args) {
    check_length(problem, args.m);
    if (bulk::Lines::of(problem, args.m).length != 0) {
      checks.pointer("x", args.x, bytes_of(Type::element));
      checks.apart(args.x, args.y);
    }
    checks.pointer("y", args.y, problem.function == Reduce::argmax ? 8 : bytes_of(Type::element));
  }

 protected:
  static constexpr detail::BulkChecks checks{{name}};

  static Workload workload_for(Element type, const Problem& problem, std::int64_t m, std::uint64_t seed);
  static Cost cost_for(Element type, const Problem& problem, std::int64_t m);

 private:
  static void check_length(const Problem& problem, std::int64_t m) {
    if (problem.function == Reduce::argmax && bulk::Lines::of(problem, m).length > longest_argmax)
      checks.refuse("the axis of an argmax may have at most 2^31 elements");
  }
};

}  // namespace kiln
