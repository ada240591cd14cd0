// The elementwise operation: a function of one or two F32 or F16 tensors, with broadcasting.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kiln/kernels/bulk/elementwise.hpp"

namespace kiln {

// The problem for operands of these shapes, by NumPy's rule: shapes line up at their ends, and a size of 1 is
// repeated. y's axes are m, n, k and l from the outermost in. Throws invalid_input if they do not agree.
ElementwiseProblem broadcast(const std::vector<std::int64_t>& a, const std::vector<std::int64_t>& b,
                             Function function = Function::add);

namespace detail {

template <class Type>
struct ElementwiseOf : BulkOperation<ElementwiseSignature, Type, ElementwiseKernels> {
  static void validate(const ElementwiseProblem& problem) {
    ElementwiseSignature::check_shape(problem, Type::name, Type::weights);
    ElementwiseSignature::check_function<Type>(problem);
  }

  static Workload workload(const ElementwiseProblem& problem, std::int64_t m, std::uint64_t seed) {
    float (*own)(float, float) = nullptr;
    if constexpr (bulk::HasOwnFunction<Type>)
      own = [](float a, float b) { return bulk::apply_policy<typename Type::Own>(a, b); };
    return ElementwiseOf::workload_for(Type::element, problem, m, seed, own,
                                       bulk::takes_two<Type>(problem.function));
  }

  static Cost cost(const ElementwiseProblem& problem, std::int64_t m) {
    return ElementwiseOf::cost_for(Type::element, problem, m, bulk::takes_two<Type>(problem.function));
  }

 protected:
  static void choose(ElementwiseProblem& problem, Function function) {
    if (problem.function != ElementwiseProblem{}.function && problem.function != function)
      ElementwiseOf::checks.refuse(
          "the problem names one function and the policy another; leave the problem's out");
    problem.function = function;
  }
};

// Each function of the user's has records of its own.
template <class F>
inline constexpr auto elementwise_name = [] {
  constexpr std::string_view prefix = "elementwise:";
  std::array<char, prefix.size() + type_name<F>().size()> name{};
  for (std::size_t i = 0; i < name.size(); ++i)
    name[i] = i < prefix.size() ? prefix[i] : type_name<F>()[i - prefix.size()];
  return name;
}();

}  // namespace detail

// With a function of the user's.
template <class Type, class F = void>
struct Elementwise : detail::ElementwiseOf<WithFunction<Type, F>> {
  static_assert(UnaryFunction<F> || BinaryFunction<F>,
                "kiln: an elementwise function needs a static `apply` of one float or two");
  static_assert(
      requires { static_cast<const char*>(F::header); },
      "kiln: an elementwise function needs `static constexpr const char* header`, the name of its own file");

  static constexpr std::string_view name{detail::elementwise_name<F>.data(),
                                         detail::elementwise_name<F>.size()};

  static void complete(ElementwiseProblem& problem) { Elementwise::choose(problem, Function::own); }
};

// With the problem's function.
template <class Type>
struct Elementwise<Type, void> : detail::ElementwiseOf<Type> {};

// With a built-in function: the same operation, with the same records.
template <class Type, class F>
  requires requires { F::built_in; } && (!requires { F::header; })
struct Elementwise<Type, F> : detail::ElementwiseOf<Type> {
  static void complete(ElementwiseProblem& problem) { Elementwise::choose(problem, F::built_in); }
};

}  // namespace kiln
