// One variant as a type, for use with no JIT.
#pragma once

#include "kernel_templates/common/call.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln {

// Shape is Dynamic, or Fixed<problem> to make the problem's fields constants.
template <class K, class Q, typename K::Tuning T, class S = Dynamic>
struct Variant {
  static_assert(check_quant<Q>() && check_kernel<K, Q>());
  static_assert(K::template supports<Q>,
                "kiln: this kernel does not support this quant type; see its `supports`");
  static_assert(K::template valid<Q>(T),
                "kiln: this tuning breaks a constraint of its kernel; see its `valid`");

  static_assert(
      requires { typename K::template Code<Q, T, S>; },
      "kiln: a Variant's policy needs `template <class Quant, Tuning T, class Shape> using Code = ...`");

  using Kernel = K;
  using Quant = Q;
  using Shape = S;
  using Problem = typename K::Signature::Problem;
  using Args = typename K::Signature::Args;
  using Code = typename K::template Code<Q, T, S>;

  static constexpr typename K::Tuning tuning = T;
};

}  // namespace kiln
