// The functions of the elementwise operation. Each has `apply`, of one or two values: floats, or vectors of
// floats. docs/tensor-operations.md says how to write your own.
#pragma once

#include "kernel_templates/common/math.hpp"

namespace kiln {

// `own` stands for a policy of the user's.
enum class Function : i32 { add, multiply, relu, gelu, silu, own };

struct Add {
  static constexpr Function built_in = Function::add;

  template <class V>
  static KILN_INLINE V apply(V a, V b) {
    return a + b;
  }
};

struct Multiply {
  static constexpr Function built_in = Function::multiply;

  template <class V>
  static KILN_INLINE V apply(V a, V b) {
    return a * b;
  }
};

struct Relu {
  static constexpr Function built_in = Function::relu;

  template <class V>
  static KILN_INLINE V apply(V x) {
    return math::at_least(x, 0);
  }
};

// x times the normal distribution function: the form with erf, not the one with tanh.
struct Gelu {
  static constexpr Function built_in = Function::gelu;

  // The logarithm of the distribution's tail is nearly a parabola. This fit of it, up to where the tail
  // rounds to 0, is off by at most 1.6e-7 in the result, and needs no division.
  template <class V>
  static KILN_INLINE V apply(V x) {
    const V t = math::at_most(math::abs(x), 14);
    const V log_tail =
        math::polynomial(t, -2.2360365e-7F, 4.10784202e-6F, -7.34938708e-6F, -4.14712765e-4F, 5.33936123e-3F,
                         -0.0367012585F, -0.318199203F, -0.797895403F, -0.693147181F);
    return math::at_least(x, 0) - t * math::exp(log_tail);
  }
};

struct Silu {
  static constexpr Function built_in = Function::silu;

  template <class V>
  static KILN_INLINE V apply(V x) {
    return x / (1.0F + math::exp(-x));
  }
};

template <class F>
concept UnaryFunction = requires(float x) { static_cast<float>(F::apply(x)); };

template <class F>
concept BinaryFunction = requires(float x) { static_cast<float>(F::apply(x, x)); };

}  // namespace kiln
