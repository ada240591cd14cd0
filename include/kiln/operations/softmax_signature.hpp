// The part of softmax that depends on no type: what its kernels build on.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernel_templates/common/softmax.hpp"
#include "kiln/operations/bulk.hpp"

namespace kiln {

struct SoftmaxSignature : detail::BulkSignature<SoftmaxSignature, SoftmaxProblem, SoftmaxArgs> {
  static constexpr std::string_view name = "softmax";
  static constexpr int call_version = 1;  // raise it with any change to Args or Problem

  static constexpr auto shape = members<&Problem::n>;
  static constexpr auto settings = members<>;

  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    checks.tensor(problem);
  }

  template <class Type>
  static void check_as(const Problem& problem, const Args& args) {
    checks.rows_in_and_out(args, Type::element, problem.n);
  }

 protected:
  static constexpr detail::BulkChecks checks{{name}};

  static Workload workload_for(Element type, const Problem& problem, std::int64_t m, std::uint64_t seed);
  static Cost cost_for(Element type, const Problem& problem, std::int64_t m);
};

}  // namespace kiln
