// A permutation of axes.
//
// Tiled: a block reads a tile along x's rows into shared memory, and writes it along y's. An element has a
// word of its own there, and rows have one to spare, so neither direction meets a bank twice.
//
// Gather: a block writes a run of y, and finds each piece in x. For permutations that keep the innermost
// axis, and for matrices so thin that the cache joins up their reads.
#pragma once

#include "kernel_templates/common/transpose.hpp"
#include "kernel_templates/gpu/bulk/flat.cuh"

namespace kiln::gpu {

struct TiledTransposeTuning {
  int warps = 8;
  int rows = 32;  // of x, in a tile
  int columns = 32;
  int width = 4;  // elements in a piece
};

inline constexpr int shared_banks = 32;

template <class Type, TiledTransposeTuning T, class Shape>
struct TiledTransposeCode {
  using Call = TransposeCall;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    using namespace bulk;
    const TransposeProblem problem = Shape::resolve(call.problem);
    if (elements_of(problem, call.args.m) == 0) return;
    const Planes planes = Planes::of(walk_of(problem, call.args.m));
    const i64 down = ceil_div(planes.rows.size, T.rows);
    const i64 across = ceil_div(planes.columns.size, T.columns);
    const i64 band = block_number() / across;
    const i64 plane = planes.count() == 1 && band < down ? 0 : band / down;
    if (plane >= planes.count()) return;
    const i64 top = (band - plane * down) * T.rows;
    const i64 left = (block_number() - band * across) * T.columns;
    const Offsets start = planes.batch.offsets(plane);
    const Side from = {start.first + top * planes.rows.first + left, planes.rows.first,
                       planes.rows.size - top, planes.columns.size - left};
    const Side to = {start.second + left * planes.columns.second + top, planes.columns.second, from.length,
                     from.lines};

    Tile& tile = static_shared<Tile>();
    if (is_aligned<type, T.width>(call.args.x, planes.columns.size)) {
      read_tile<true>(call.args.x, from, tile);
    } else {
      read_tile<T.width == 1>(call.args.x, from, tile);
    }
    barrier();
    if (is_aligned<type, T.width>(call.args.y, planes.rows.size)) {
      write_tile<true>(call.args.y, to, tile);
    } else {
      write_tile<T.width == 1>(call.args.y, to, tile);
    }
  }

 private:
  using Tile = u32[T.rows][T.columns + 1];
  static constexpr Element type = Type::element;
  static constexpr int rounds = T.rows * T.columns / (T.width * T.warps * warp_size);

  // What lies from a tile's corner on, in x or in y.
  struct Side {
    i64 start;
    i64 pitch;
    i64 lines;
    i64 length;
  };

  struct Place {
    int line;
    int along;
  };

  // Consecutive threads cover 32 elements of a line, and then the same of the next line.
  template <int Lines>
  static KILN_DEVICE Place place_of(int round) {
    constexpr u32 in_line = shared_banks / T.width;
    const u32 piece = round * T.warps * warp_size + thread_index().x % (T.warps * warp_size);
    return {static_cast<int>(piece / in_line % Lines),
            static_cast<int>(piece / in_line / Lines * shared_banks + piece % in_line * T.width)};
  }

  template <bool Wide>
  static KILN_DEVICE void read_tile(const void* x, const Side& side, Tile& tile) {
    bulk::Bits<T.width> pieces[rounds];
    KILN_UNROLL for (int round = 0; round < rounds; ++round) {
      const Place at = place_of<T.rows>(round);
      pieces[round] = bulk::Pieces<type, T.width, Wide>::template read_bits<Access::read_only>(
          x, side.start + at.line * side.pitch + at.along, at.line < side.lines ? side.length - at.along : 0);
    }
    KILN_UNROLL for (int round = 0; round < rounds; ++round) {
      const Place at = place_of<T.rows>(round);
      KILN_UNROLL for (int j = 0; j < T.width; ++j)
        store_shared(&tile[at.line][at.along + j], pieces[round].at[j]);
    }
  }

  template <bool Wide>
  static KILN_DEVICE void write_tile(void* y, const Side& side, const Tile& tile) {
    KILN_UNROLL for (int round = 0; round < rounds; ++round) {
      const Place at = place_of<T.columns>(round);
      bulk::Bits<T.width> piece;
      KILN_UNROLL for (int j = 0; j < T.width; ++j)
        piece.at[j] = load_shared<u32>(&tile[at.along + j][at.line]);
      bulk::Pieces<type, T.width, Wide>::write_bits(y, side.start + at.line * side.pitch + at.along,
                                                    at.line < side.lines ? side.length - at.along : 0, piece);
    }
  }
};

template <class Type, FlatTuning T, class Shape>
struct GatherTransposeCode : bulk::FlatCode<GatherTransposeCode<Type, T, Shape>, TransposeCall, T, Shape> {
  static KILN_DEVICE bool allows_wide(const TransposeProblem& /*problem*/, const TransposeArgs& args) {
    return bulk::is_aligned<Type::element, T.width>(args.x) &&
           bulk::is_aligned<Type::element, T.width>(args.y);
  }

  template <bool Wide>
  static KILN_DEVICE void move(const TransposeProblem& problem, const TransposeArgs& args, i64 first,
                               i64 total) {
    using namespace bulk;
    using Elements = Pieces<Type::element, T.width, Wide>;
    const Walk walk = walk_of(problem, args.m);
    Bits<T.width> pieces[T.unroll];
    KILN_UNROLL for (int i = 0; i < T.unroll; ++i) {
      const i64 index = first + i * gap_of(T);
      pieces[i] =
          Elements::template gather<Access::read_only, &Offsets::first>(args.x, walk, index, total - index);
    }
    KILN_UNROLL for (int i = 0; i < T.unroll; ++i)
      Elements::write_bits(args.y, first + i * gap_of(T), total - first - i * gap_of(T), pieces[i]);
  }
};

}  // namespace kiln::gpu
