// Three ways to share out an operation that summarizes each row and then rewrites it. In each, a team of
// threads takes a stretch of a row, with neighbouring threads on neighbouring pieces. If the stretch fits in
// the team's registers, it is read once; else once in each pass. No thread writes what another uses, so y may
// be x.
//
// Batched: a warp, or part of one, for each row, and so no barrier. For many short rows.
//
// Vectorized: a block for each row.
//
// Split: a block for each stretch of a row. One stage summarizes the stretches; in the next each block joins
// its row's summaries and writes. For few, long rows.
//
// `Passes` has the operation's arithmetic; see softmax.cuh.
#pragma once

#include "kernel_templates/common/bulk/cuts.hpp"
#include "kernel_templates/common/parts.hpp"
#include "kernel_templates/gpu/bulk/team.cuh"

namespace kiln::gpu {

struct BatchedRowsTuning {
  int warps = 4;
  int lanes = 32;  // for each row
  int width = 4;   // elements in a piece
  int held = 4;    // pieces that a thread keeps
};

struct RowsTuning {
  int warps = 8;
  int width = 4;
  int held = 4;
};

namespace bulk {

// One thread's part of a stretch.
template <Element E, int Team, int Width, int Held, bool Wide>
class Stretch {
 public:
  using Elements = Pieces<E, Width, Wide>;
  using Piece = Floats<Width>;
  using Columns = Pieces<Element::f32, Width, Wide>;
  static constexpr int team = Team;
  static constexpr i64 capacity = i64{Team} * Width * Held;

  // `longest` is at least n, and a constant where n is none. Past n, pieces hold `padding`.
  KILN_DEVICE Stretch(const void* x, i64 start, i64 n, i64 longest, float padding)
      : x_(x), start_(start), n_(n), longest_(longest), padding_(padding) {
    if (longest <= capacity) load_from(0);
  }

  [[nodiscard]] KILN_DEVICE i64 size() const { return n_; }

  // visit(sums, value, is_inside) adds an element's terms to `Count` sums. The error does not grow with n.
  template <int Count, class Visit>
  KILN_DEVICE Floats<Count> add_up(Visit visit) {
    Total<float> totals[Count];
    each_batch([&](i64 first) {
      Floats<Count> sums{};
      KILN_UNROLL for (int i = 0; i < Held; ++i) {
        KILN_UNROLL for (int j = 0; j < Width; ++j)
          visit(sums.at, held_[i].at[j], place(first, i) + (Wide ? 0 : j) < n_);
      }
      KILN_UNROLL for (int i = 0; i < Count; ++i) {
        if (longest_ <= capacity) totals[i].value = sums.at[i];
        if (longest_ > capacity) totals[i].add(sums.at[i]);
      }
    });
    Floats<Count> sums;
    KILN_UNROLL for (int i = 0; i < Count; ++i)
      sums.at[i] = longest_ <= capacity ? totals[i].value : totals[i].result();
    return sums;
  }

  KILN_DEVICE Largest largest() {
    Largest peak{-math::infinity};
    each_batch([&](i64 /*first*/) {
      KILN_UNROLL for (const Piece& piece : held_) {
        KILN_UNROLL for (const float value : piece.at)
          peak.merge({value});
      }
    });
    return peak;
  }

  // Writes make(piece, its place in the stretch, elements left) from y[start] on.
  template <class Make>
  KILN_DEVICE void write(void* y, i64 start, Make make) {
    each_batch([&](i64 first) {
      KILN_UNROLL for (int i = 0; i < Held; ++i) {
        const i64 at = place(first, i);
        Elements::write(y, start + at, n_ - at, make(held_[i], at, n_ - at));
      }
    });
  }

 private:
  // The remainder tells the compiler the thread's range.
  static KILN_DEVICE i64 place(i64 first, int piece) {
    return first + (piece * Team + static_cast<int>(thread_index().x % Team)) * Width;
  }

  // The loads are plain ones, as this stage may write the same memory.
  KILN_DEVICE void load_from(i64 first) {
    KILN_UNROLL for (int i = 0; i < Held; ++i)
      held_[i] = Elements::template read<Access::plain>(x_, start_ + place(first, i), n_ - place(first, i),
                                                        padding_);
  }

  template <class Visit>
  KILN_DEVICE void each_batch(Visit visit) {
    KILN_NO_UNROLL for (i64 first = 0; first < longest_; first += capacity) {
      if (longest_ > capacity) load_from(first);
      visit(first);
    }
  }

  const void* x_;
  i64 start_;
  i64 n_;
  i64 longest_;
  float padding_;
  Piece held_[Held] = {};
};

template <class Passes, Element E, int Threads, int Team, int Width, int Held, bool Split, class Shape>
struct RowsCode {
  using Call = typename Passes::Call;
  static constexpr int stages = Split ? 2 : 1;
  template <int Stage>
  static constexpr int threads = Threads;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    const i64 n = Shape::resolve(call.problem).n;
    const auto& args = call.args;
    if (n == 0) return;
    if (Width == 1 ||
        (is_aligned<E, Width>(args.x, n, args.x_stride) && is_aligned<E, Width>(args.y, args.y_stride) &&
         Passes::template allows_wide<Width>(args))) {
      take<Stage, true>(call, n);
    } else {
      take<Stage, Width == 1>(call, n);
    }
  }

 private:
  template <int Stage, bool Wide>
  static KILN_DEVICE void take(const Call& call, i64 n) {
    using Part = Stretch<E, Team, Width, Held, Wide>;
    const auto& args = call.args;
    const Cuts cuts = Split ? Cuts::of(n, Part::capacity) : Cuts{n, n, 1};
    const i64 item = block_number() * (Threads / Team) + thread_index().x / Team;
    const bool is_needed = item < args.m * cuts.count;
    if (Team == Threads && !is_needed) return;
    // A team past the end must still take part in its warp's shuffles.
    const i64 row = is_needed ? item / cuts.count : args.m - 1;
    const i64 place = item % cuts.count;
    const i64 column = place * cuts.length;
    Part part(args.x, row * stride_or(args.x_stride, n) + column,
              n % cuts.length == 0 ? cuts.length : cuts.length_of(place), least(n, cuts.length),
              Passes::padding);

    [[maybe_unused]] auto* summaries = static_cast<typename Passes::Summary*>(call.workspace.data);
    const i64 y_start = row * stride_or(args.y_stride, n) + column;
    if constexpr (!Split) {
      const auto summary = Passes::summarize(part);
      if (is_needed) Passes::finish(part, summary, args, n, column, y_start);
    } else if constexpr (Stage == 0) {
      const auto summary = Passes::summarize(part);
      if (thread_number() == 0) store(summaries + item, summary);
    } else {
      Passes::finish(part, Passes::template join<Team>(summaries + item - place, cuts), args, n, column,
                     y_start);
    }
  }
};

template <class Passes>
struct RowCodes {
  template <class Type, BatchedRowsTuning T, class Shape>
  struct Batched
      : RowsCode<Passes, Type::element, T.warps * warp_size, T.lanes, T.width, T.held, false, Shape> {};

  template <class Type, RowsTuning T, class Shape>
  struct Vectorized : RowsCode<Passes, Type::element, T.warps * warp_size, T.warps * warp_size, T.width,
                               T.held, false, Shape> {};

  template <class Type, RowsTuning T, class Shape>
  struct Split : RowsCode<Passes, Type::element, T.warps * warp_size, T.warps * warp_size, T.width, T.held,
                          true, Shape> {};
};

}  // namespace bulk
}  // namespace kiln::gpu
