// y[m, n, k, l] = f(a), or f(a, b). An operand is repeated along the axes that it lacks.
#pragma once

#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/common/functions.hpp"
#include "kernel_templates/common/quant/f16.hpp"
#include "kernel_templates/common/quant/f32.hpp"

namespace kiln {

// Bit i stands for axis i.
enum class AxisSet : i32 { none, m, n, mn, k, mk, nk, mnk, l, ml, nl, mnl, kl, mkl, nkl, mnkl };

struct ElementwiseProblem {
  Range m = {};
  i64 n = 1;
  i64 k = 1;
  i64 l = 1;
  Function function = Function::add;
  AxisSet a_axes = AxisSet::mnkl;  // along the others its size is 1
  AxisSet b_axes = AxisSet::mnkl;
};

struct ElementwiseArgs {
  i64 m = 1;
  const void* a = nullptr;
  const void* b = nullptr;  // for a function of two values
  void* y = nullptr;        // may be an operand that is not repeated
};

using ElementwiseCall = Call<ElementwiseArgs, ElementwiseProblem>;

// F32 or F16 with a function of the user's, in the place of a kernel's quant type.
template <class Type, class F>
struct WithFunction : Type {
  using Own = F;
  static constexpr const char* header = F::header;
};

namespace bulk {

template <class Type>
concept HasOwnFunction = requires { typename Type::Own; };

template <class Type>
KILN_INLINE constexpr bool takes_two(Function function) {
  if constexpr (HasOwnFunction<Type>) {
    return BinaryFunction<typename Type::Own>;
  } else {
    return function == Function::add || function == Function::multiply;
  }
}

KILN_INLINE constexpr bool has_axis(AxisSet axes, int axis) {
  return (static_cast<int>(axes) >> axis & 1) != 0;
}

// The elements of an operand in one step along `axis`, which is -1 for all of it.
KILN_INLINE constexpr i64 elements_inside(const ElementwiseProblem& p, i64 m, AxisSet axes, int axis) {
  return (axis < 0 && has_axis(axes, 0) ? m : 1) * (axis < 1 && has_axis(axes, 1) ? p.n : 1) *
         (axis < 2 && has_axis(axes, 2) ? p.k : 1) * (axis < 3 && has_axis(axes, 3) ? p.l : 1);
}

// Whether an operand's elements lie as y's do, at any m.
KILN_INLINE constexpr bool is_whole(const ElementwiseProblem& p, AxisSet axes) {
  return has_axis(axes, 0) && elements_inside(p, 1, axes, 0) == elements_of(p, 1);
}

KILN_INLINE constexpr Step step_of(const ElementwiseProblem& p, AxisSet b_axes, int axis, i64 size) {
  return {size, has_axis(p.a_axes, axis) ? elements_inside(p, 1, p.a_axes, axis) : 0,
          has_axis(b_axes, axis) ? elements_inside(p, 1, b_axes, axis) : 0};
}

// Through a and b. Along the innermost axis each moves by 1 or by 0.
KILN_INLINE constexpr Walk walk_of(const ElementwiseProblem& p, i64 m, bool with_b) {
  const AxisSet b_axes = with_b ? p.b_axes : AxisSet::none;
  Walk walk;
  walk.append(step_of(p, b_axes, 0, m), true);
  walk.append(step_of(p, b_axes, 1, p.n), false);
  walk.append(step_of(p, b_axes, 2, p.k), false);
  walk.append(step_of(p, b_axes, 3, p.l), false);
  return walk;
}

// A function that takes only floats gets a vector's lanes one by one.
template <class F, class V>
KILN_INLINE V apply_policy(V a, [[maybe_unused]] V b) {
  if constexpr (requires { F::apply(a, b); }) {
    return F::apply(a, b);
  } else if constexpr (requires { F::apply(a); }) {
    return F::apply(a);
  } else {
    V y = {};
    for (u64 lane = 0; lane < sizeof(V) / sizeof(float); ++lane)
      y[lane] = apply_policy<F, float>(a[lane], b[lane]);
    return y;
  }
}

template <class Shape, class F, class... Rest, class V>
KILN_INLINE V apply_one_of([[maybe_unused]] Function function, V a, V b) {
  if constexpr (sizeof...(Rest) == 0) {
    return apply_policy<F>(a, b);
  } else if constexpr (!may_compute<Shape, F::built_in>) {
    return apply_one_of<Shape, Rest...>(function, a, b);
  } else {
    return function == F::built_in ? apply_policy<F>(a, b) : apply_one_of<Shape, Rest...>(function, a, b);
  }
}

template <class Type, class Shape, class V>
KILN_INLINE V apply_function([[maybe_unused]] Function function, V a, V b) {
  if constexpr (HasOwnFunction<Type>) {
    return apply_policy<typename Type::Own>(a, b);
  } else {
    return apply_one_of<Shape, Multiply, Relu, Gelu, Silu, Add>(function, a, b);
  }
}

}  // namespace bulk
}  // namespace kiln
