// What an operation may add to the usual members, and what holds where it does not.
#pragma once

#include "kiln/plan.hpp"

namespace kiln::detail {

// `complete`: fills in the fields that the operation's template arguments decide.
template <class Op>
constexpr typename Op::Problem completed(typename Op::Problem problem) {
  if constexpr (requires { Op::complete(problem); }) Op::complete(problem);
  return problem;
}

// `has_output`: whether a launch writes anything. Else that is whether its extent is not 0.
template <class Op>
constexpr bool has_work(const typename Op::Problem& problem, const typename Op::Args& args) {
  if constexpr (requires { Op::has_output(problem, args); }) {
    return Op::has_output(problem, args);
  } else {
    return Op::extent_of(args) != 0;
  }
}

// `check_as<Quant>`: a `check` that needs to know the type.
template <class Signature, class Quant>
void check_args(const typename Signature::Problem& problem, const typename Signature::Args& args,
                DeviceKind kind) {
  if constexpr (requires { Signature::template check_as<Quant>(problem, args); }) {
    Signature::template check_as<Quant>(problem, args);
  } else {
    Signature::check(problem, args, kind);
  }
}

}  // namespace kiln::detail
