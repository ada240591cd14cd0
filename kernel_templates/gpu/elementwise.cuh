// An elementwise function. A block takes a run of y, whatever its shape, and each thread loads all of its
// pieces before it stores one. A whole operand is read as y is written; for a repeated one, divisions by
// constants find the place.
#pragma once

#include "kernel_templates/common/elementwise.hpp"
#include "kernel_templates/gpu/bulk/flat.cuh"

namespace kiln::gpu {

template <class Type, FlatTuning T, class Shape>
struct ElementwiseCode : bulk::FlatCode<ElementwiseCode<Type, T, Shape>, ElementwiseCall, T, Shape> {
  static KILN_DEVICE bool allows_wide(const ElementwiseProblem& problem, const ElementwiseArgs& args) {
    using bulk::is_aligned;
    return is_aligned<Type::element, T.width>(args.a) && is_aligned<Type::element, T.width>(args.y) &&
           (!bulk::takes_two<Type>(problem.function) || is_aligned<Type::element, T.width>(args.b));
  }

  template <bool Wide>
  static KILN_DEVICE void move(const ElementwiseProblem& problem, const ElementwiseArgs& args, i64 first,
                               i64 total) {
    using namespace bulk;
    using Elements = Pieces<Type::element, T.width, Wide>;
    const bool with_b = takes_two<Type>(problem.function);
    const Walk walk = walk_of(problem, args.m, with_b);
    Bits<T.width> a[T.unroll];
    Bits<T.width> b[T.unroll] = {};
    KILN_UNROLL for (int i = 0; i < T.unroll; ++i) {
      const i64 index = first + i * gap_of(T);
      a[i] = operand<Elements, &Offsets::first>(args.a, is_whole(problem, problem.a_axes), walk, index,
                                                total - index);
      if (with_b)
        b[i] = operand<Elements, &Offsets::second>(args.b, is_whole(problem, problem.b_axes), walk, index,
                                                   total - index);
    }
    KILN_UNROLL for (int i = 0; i < T.unroll; ++i) {
      Floats<T.width> y = Elements::to_floats(a[i]);
      const Floats<T.width> second = Elements::to_floats(b[i]);
      KILN_UNROLL for (int j = 0; j < T.width; ++j)
        y.at[j] = apply_function<Type, Shape>(problem.function, y.at[j], second.at[j]);
      Elements::write(args.y, first + i * gap_of(T), total - first - i * gap_of(T), y);
    }
  }

 private:
  // An operand may be y, so the loads are plain ones.
  template <class Elements, i64 bulk::Offsets::* Array>
  static KILN_DEVICE bulk::Bits<T.width> operand(const void* data, bool is_whole, const bulk::Walk& walk,
                                                 i64 index, i64 left) {
    if (is_whole) return Elements::template read_bits<Access::plain>(data, index, left);
    return Elements::template gather<Access::plain, Array>(data, walk, index, left);
  }
};

}  // namespace kiln::gpu
