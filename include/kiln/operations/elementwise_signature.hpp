// The part of elementwise that depends on no type: what its kernels build on.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "kernel_templates/common/elementwise.hpp"
#include "kiln/operations/bulk.hpp"

namespace kiln {

constexpr std::array<std::string_view, 6> enum_names(Function /*tag*/) {
  return {"add", "multiply", "relu", "gelu", "silu", "own"};
}

constexpr std::array<std::string_view, 16> enum_names(AxisSet /*tag*/) {
  return {"none", "m", "n", "mn", "k", "mk", "nk", "mnk", "l", "ml", "nl", "mnl", "kl", "mkl", "nkl", "mnkl"};
}

struct ElementwiseSignature
    : detail::BulkSignature<ElementwiseSignature, ElementwiseProblem, ElementwiseArgs> {
  static constexpr std::string_view name = "elementwise";
  static constexpr int call_version = 1;  // raise it with any change to Args or Problem

  static constexpr auto shape = members<&Problem::n, &Problem::k, &Problem::l>;
  static constexpr auto settings = members<&Problem::function, &Problem::a_axes, &Problem::b_axes>;

  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    checks.tensor(problem);
    checks.named("function", problem.function);
    checks.named("a_axes", problem.a_axes);
    checks.named("b_axes", problem.b_axes);
  }

  template <class Type>
  static void check_function(const Problem& problem) {
    if (problem.function == Function::own && !bulk::HasOwnFunction<Type>)
      checks.refuse("function=own needs that function as a policy, as in kiln::Elementwise<kiln::F32, Mine>");
  }

  template <class Type>
  static void check_as(const Problem& problem, const Args& args) {
    const auto operand = [&](const char* what, const void* data, AxisSet axes) {
      checks.pointer(what, data, bytes_of(Type::element));
      if (data == args.y &&
          bulk::elements_inside(problem, args.m, axes, -1) != bulk::elements_of(problem, args.m))
        checks.refuse(std::string("y cannot be ") + what + ", which is repeated");
    };
    check_function<Type>(problem);
    checks.pointer("y", args.y, bytes_of(Type::element));
    operand("a", args.a, problem.a_axes);
    if (bulk::takes_two<Type>(problem.function)) {
      operand("b", args.b, problem.b_axes);
    } else if (args.b != nullptr) {
      checks.refuse("b was passed, but the function takes one value");
    }
  }

 protected:
  static constexpr detail::BulkChecks checks{{name}};

  static Workload workload_for(Element type, const Problem& problem, std::int64_t m, std::uint64_t seed,
                               float (*own)(float, float), bool with_b);
  static Cost cost_for(Element type, const Problem& problem, std::int64_t m, bool with_b);
};

}  // namespace kiln
