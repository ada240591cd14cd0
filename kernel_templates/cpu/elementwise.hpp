// An elementwise function. Threads take equal shares of y, whatever its shape.
//
// Runs: along y's innermost axis, in runs over which each operand is contiguous or constant.
//
// Periodic: for a short operand that repeats, such as a bias of three channels. It is written out until it
// fills whole vectors, and y is then one run.
#pragma once

#include "kernel_templates/common/elementwise.hpp"
#include "kernel_templates/cpu/bulk/walk.hpp"

namespace kiln::cpu {

struct ElementwiseTuning {
  int unroll = 4;       // vectors in a step
  int prefetch = 0;     // bytes ahead
  bool stream = false;  // whether y goes past the caches
};

inline constexpr int longest_period = 128;

inline namespace KILN_ISA {
namespace bulk {

// An operand along one run.
struct Operand {
  const void* data;  // null if the function takes none
  bool moves;        // else its first element stands for all
};

template <class Type, ElementwiseTuning T, class Shape>
KILN_ON_CPU void map_run(Function function, Operand a, Operand b, void* y, i64 n) {
  constexpr Element type = Type::element;
  const bool with_b = takes_two<Type>(function);
  const Floats only_a = splat(a.moves ? 0 : load_element(type, a.data, 0));
  const Floats only_b = splat(b.moves || !with_b ? 0 : load_element(type, b.data, 0));
  write_run<type, T.unroll, T.stream>(y, n, [&](i64 i, auto count) KILN_LAMBDA {
    if (a.moves) look_ahead<type, T.prefetch>(a.data, i);
    if (b.moves) look_ahead<type, T.prefetch>(b.data, i);
    return apply_function<Type, Shape>(function, a.moves ? read<type>(a.data, i, count) : only_a,
                                       b.moves ? read<type>(b.data, i, count) : only_b);
  });
}

}  // namespace bulk

template <class Type, ElementwiseTuning T, class Shape>
struct ElementwiseRunsCode {
  using Call = ElementwiseCall;
  static constexpr int stages = 1;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    using namespace bulk;
    constexpr Element type = Type::element;
    const ElementwiseProblem problem = Shape::resolve(call.problem);
    const ElementwiseArgs args = call.args;
    const Walk walk = walk_of(problem, args.m, takes_two<Type>(problem.function));
    each_run(walk, flat_share(elements_of(problem, args.m), thread, threads),
             [&](i64 index, Offsets at, i64 n) KILN_LAMBDA {
               map_run<Type, T, Shape>(problem.function,
                                       {address_of<type>(args.a, at.first), walk.inner().first != 0},
                                       {address_of<type>(args.b, at.second), walk.inner().second != 0},
                                       address_of<type>(args.y, index), n);
             });
    end_stream<T.stream>();
  }
};

// For a walk of two axes, along which one operand is whole and the other has only the inner one.
template <class Type, ElementwiseTuning T, class Shape>
struct PeriodicCode {
  using Call = ElementwiseCall;
  static constexpr int stages = 1;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    using namespace bulk;
    constexpr Element type = Type::element;
    const ElementwiseProblem problem = Shape::resolve(call.problem);
    const ElementwiseArgs args = call.args;
    const bool b_repeats = is_whole(problem, problem.a_axes);
    const i64 period = walk_of(problem, args.m, true).inner().size;
    const i64 total = elements_of(problem, args.m);
    const i64 run = period * lanes * ceil_div(longest_period / 2, period);
    const Items mine = even_share(ceil_div(total, run), thread, threads);
    if (mine.begin == mine.end) return;

    alignas(line_bytes) typename Type::Block repeated[longest_period * lanes];
    for (i64 i = 0; i < least(run, total); i += period)
      __builtin_memcpy(repeated + i, b_repeats ? args.b : args.a, static_cast<u64>(period * bytes_of(type)));
    for (i64 index = mine.begin * run; index < mine.end * run; index += run) {
      const void* a = b_repeats ? static_cast<const void*>(address_of<type>(args.a, index)) : repeated;
      const void* b = b_repeats ? repeated : static_cast<const void*>(address_of<type>(args.b, index));
      map_run<Type, T, Shape>(problem.function, {a, true}, {b, true}, address_of<type>(args.y, index),
                              least(run, total - index));
    }
    end_stream<T.stream>();
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
