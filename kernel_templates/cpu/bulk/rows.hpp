// Three ways to share out an operation that summarizes each row and then rewrites it.
//
// Whole: a thread takes whole rows, so all passes but the first find the row in a cache. It summarizes a long
// row in stretches that fit in the first-level cache.
//
// InLanes: a lane takes a row. For rows of a few elements.
//
// Split: threads take stretches of rows. One stage summarizes them, and the next joins a row's summaries and
// writes. For few, long rows.
//
// `Passes<Element, RowsTuning>` has the operation's arithmetic; see softmax.hpp.
#pragma once

#include "kernel_templates/common/bulk/cuts.hpp"
#include "kernel_templates/common/bulk/folds.hpp"
#include "kernel_templates/common/parts.hpp"
#include "kernel_templates/cpu/bulk/lane_rows.hpp"

namespace kiln::cpu {

struct RowsTuning {
  int unroll = 4;       // vectors in a step
  int prefetch = 0;     // bytes ahead
  bool stream = false;  // whether y goes past the caches
};

struct SplitRowsTuning {
  int stretch = 4096;  // elements
  int unroll = 4;
  int prefetch = 0;
  bool stream = false;
};

inline namespace KILN_ISA {
namespace bulk {

// All of a row, or a part of one.
struct Stretch {
  const void* x;
  void* y;
  i64 n;
  i64 column;  // of its first element
  i64 row_length;
  float* spare;  // room for n floats that last until it is written, or null
};

// Fetches x ahead of its use. While a pass works on a stretch that is in the core's own caches, memory would
// be idle; so that pass fetches the next stretch. With a longer stretch, each pass looks ahead in it.
template <Element E, int Distance>
struct Lookahead {
  static KILN_ON_CPU bool is_short(const Stretch& s) { return s.n * bytes_of(E) <= 64 << 10; }

  static KILN_ON_CPU void in_first_pass(const Stretch& s, i64 i) {
    if (!is_short(s)) look_ahead<E, Distance>(s.x, i);
  }
  static KILN_ON_CPU void in_slowest_pass(const Stretch& s, i64 i) {
    look_ahead<E, Distance>(s.x, is_short(s) ? i + s.n : i);
  }
};

template <int Count>
struct Sums {
  float at[Count];
};

// Calls add(sums, i, count) to add each vector's terms to `Count` sums. Only short runs are added plainly, so
// the error does not grow with n.
template <int Unroll, int Count, class Add>
KILN_ON_CPU Sums<Count> add_up(i64 n, Add add) {
  constexpr i64 run = i64{32} * Unroll * lanes;
  Total<Floats> totals[Count];
  for (i64 first = 0; first < n; first += run) {
    Floats chains[Unroll][Count] = {};
    each_vector<Unroll>(first, least(first + run, n),
                        [&](i64 i, auto count, int chain) KILN_LAMBDA { add(chains[chain], i, count); });
    KILN_UNROLLED for (int sum = 0; sum < Count; ++sum) {
      KILN_UNROLLED for (int chain = 1; chain < Unroll; ++chain) chains[0][sum] += chains[chain][sum];
      if (n <= run) totals[sum].value = chains[0][sum];
      if (n > run) totals[sum].add(chains[0][sum]);
    }
  }
  Sums<Count> sums;
  KILN_UNROLLED for (int sum = 0; sum < Count; ++sum) sums.at[sum] =
      sum_of(n <= run ? totals[sum].value : totals[sum].result());
  return sums;
}

template <template <Element, RowsTuning> class Passes>
struct RowCodes {
  using RowCall = typename Passes<Element::f32, RowsTuning{}>::Call;

  template <Element E>
  static KILN_ON_CPU Stretch stretch_of(const decltype(RowCall::args)& args, i64 n, i64 row, i64 column,
                                        i64 length) {
    return {address_of<E>(args.x, row * stride_or(args.x_stride, n) + column),
            address_of<E>(args.y, row * stride_or(args.y_stride, n) + column),
            length,
            column,
            n,
            nullptr};
  }

  template <class Type, RowsTuning T, class Shape>
  struct Whole {
    using Call = RowCall;
    static constexpr int stages = 1;

    template <int Stage>
    static void run(const Call& call, int thread, int threads) {
      using Op = Passes<Type::element, T>;
      constexpr i64 room = 8192;
      alignas(line_bytes) float spare[room];
      const i64 n = Shape::resolve(call.problem).n;
      const auto args = call.args;
      const Cuts cuts = Cuts::of(n, n <= room ? room : room / 2);
      typename Op::Summary summaries[Cuts::most_stretches];
      const Items mine = even_share(n == 0 ? 0 : args.m, thread, threads);
      for (i64 row = mine.begin; row < mine.end; ++row) {
        const auto part = [&](i64 place) KILN_LAMBDA {
          Stretch stretch =
              stretch_of<Type::element>(args, n, row, place * cuts.length, cuts.length_of(place));
          if (cuts.count == 1) stretch.spare = spare;
          return stretch;
        };
        for (i64 place = 0; place < cuts.count; ++place) summaries[place] = Op::summarize(part(place));
        const auto joined = cuts.count == 1 ? summaries[0] : Op::join(summaries, cuts);
        for (i64 place = 0; place < cuts.count; ++place)
          Op::finish(part(place), summaries[place], joined, args);
      }
      end_stream<T.stream>();
    }
  };

  template <class Type, LaneRowsTuning T, class Shape>
  struct InLanes {
    using Call = RowCall;
    static constexpr int stages = 1;

    template <int Stage>
    static void run(const Call& call, int thread, int threads) {
      constexpr Element type = Type::element;
      const i64 n = least<i64>(Shape::resolve(call.problem).n, longest_lane_row);
      const auto args = call.args;
      each_lane_group(n == 0 ? 0 : args.m, thread, threads, [&](i64 row, i64 rows) KILN_LAMBDA {
        const Stretch first = stretch_of<type>(args, n, row, 0, n);
        LaneRows turned;
        turned.load<type, T.prefetch>(first.x, stride_or(args.x_stride, n), rows, n);
        Passes<type, RowsTuning{}>::in_lanes(turned.columns, n, args);
        turned.store<type>(first.y, stride_or(args.y_stride, n), rows, n);
      });
    }
  };

  template <class Type, SplitRowsTuning T, class Shape>
  struct Split {
    using Call = RowCall;
    static constexpr int stages = 2;

    template <int Stage>
    static void run(const Call& call, int thread, int threads) {
      using Op = Passes<Type::element, RowsTuning{T.unroll, T.prefetch, T.stream}>;
      const Cuts cuts = Cuts::of(Shape::resolve(call.problem).n, T.stretch);
      const auto args = call.args;
      auto* summaries = static_cast<typename Op::Summary*>(call.workspace.data);
      const Items mine = even_share(args.m * cuts.count, thread, threads);
      [[maybe_unused]] typename Op::Summary joined{};
      for (i64 item = mine.begin; item < mine.end; ++item) {
        const i64 place = item % cuts.count;
        const Stretch part = stretch_of<Type::element>(args, cuts.n, item / cuts.count, place * cuts.length,
                                                       cuts.length_of(place));
        if constexpr (Stage == 0) {
          summaries[item] = Op::summarize(part);
        } else {
          if (place == 0 || item == mine.begin) joined = Op::join(summaries + item - place, cuts);
          Op::finish(part, summaries[item], joined, args);
        }
      }
      end_stream<T.stream>();
    }
  };
};

}  // namespace bulk
}  // namespace KILN_ISA
}  // namespace kiln::cpu
