// A permutation of axes, as a batch of matrices that threads take in blocks.
//
// Direct: each tile of a block is transposed in registers and stored where it belongs. If the innermost axis
// stays, its runs are copied instead: short ones in blocks, and long ones in y's order.
//
// Buffered: a block is transposed into a buffer first, so that x is read and y written in long runs, whatever
// their pitch and alignment.
#pragma once

#include "kernel_templates/common/transpose.hpp"
#include "kernel_templates/cpu/bulk/tiles.hpp"
#include "kernel_templates/cpu/bulk/walk.hpp"

namespace kiln::cpu {

struct TransposeTuning {
  int rows = 64;  // of x, in a block
  int columns = 64;
  int prefetch = 0;     // bytes ahead
  bool stream = false;  // whether y goes past the caches
};

inline namespace KILN_ISA {
namespace bulk {

// Whether runs are long enough to be copied in y's order, with no blocks.
KILN_ON_CPU constexpr bool has_long_runs(const Walk& walk, Element type) {
  return keeps_runs(walk) && (walk.rank == 1 || walk.inner().size * bytes_of(type) >= line_bytes);
}

// Calls visit(matrix, row, column) with the corner of each of a thread's blocks. They start `shift` rows
// early.
template <Element E, TransposeTuning T, class Visit>
KILN_ON_CPU void each_block(const Planes& planes, const TransposeArgs& args, i64 shift, int thread,
                            int threads, Visit visit) {
  const i64 down = ceil_div(planes.rows.size + shift, T.rows);
  const i64 across = ceil_div(planes.columns.size, T.columns);
  const Items mine = even_share(planes.count() * down * across, thread, threads);
  for (i64 block = mine.begin; block < mine.end;) {
    const i64 band = block / across;
    const Offsets start = planes.batch.offsets(band / down);
    const Turn matrix = {address_of<E>(args.x, start.first),
                         planes.rows.first,
                         address_of<E>(args.y, start.second),
                         planes.columns.second,
                         planes.rows.size,
                         planes.columns.size};
    for (const i64 end = least(mine.end, (band + 1) * across); block < end; ++block)
      visit(matrix, band % down * T.rows - shift, (block - band * across) * T.columns);
  }
}

}  // namespace bulk

template <class Type, TransposeTuning T, class Shape>
struct DirectTransposeCode {
  using Call = TransposeCall;
  static constexpr int stages = 1;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    using namespace bulk;
    const TransposeProblem problem = Shape::resolve(call.problem);
    const TransposeArgs args = call.args;
    const Walk walk = walk_of(problem, args.m);
    if (elements_of(problem, args.m) == 0) return;
    if (has_long_runs(walk, type)) {
      each_run(walk, flat_share(elements_of(problem, args.m), thread, threads),
               [&](i64 index, Offsets at, i64 n) KILN_LAMBDA {
                 copy_run<type, T.stream, T.prefetch>(address_of<type>(args.y, index),
                                                      address_of<type>(args.x, at.first), n);
               });
    } else if (keeps_runs(walk)) {
      move_short_runs(Planes::of(walk), args, thread, threads);
    } else {
      move_tiles(Planes::of(walk), args, thread, threads);
    }
    end_stream<T.stream>();
  }

 private:
  static constexpr Element type = Type::element;

  static KILN_ON_CPU void move_short_runs(const bulk::Planes& planes, const TransposeArgs& args, int thread,
                                          int threads) {
    using namespace bulk;
    const i64 run = planes.run;
    each_block<type, T>(planes, args, 0, thread, threads, [&](const Turn& t, i64 top, i64 left) KILN_LAMBDA {
      for (i64 column = left; column < least(left + T.columns, t.columns); ++column) {
        for (i64 row = top; row < least(top + T.rows, t.rows); ++row) {
          __builtin_memcpy(address_of<type>(t.to, column * t.to_pitch + row * run),
                           address_of<type>(t.from, row * t.from_pitch + column * run),
                           static_cast<u64>(run * bytes_of(type)));
        }
      }
    });
  }

  // Where all of y's rows are aligned alike, the tiles are shifted so that their stores are aligned.
  static KILN_ON_CPU void move_tiles(const bulk::Planes& planes, const TransposeArgs& args, int thread,
                                     int threads) {
    using namespace bulk;
    constexpr i64 tall = RegisterTile<type>::most_rows;
    const auto skew = static_cast<i64>(reinterpret_cast<u64>(args.y) % vector_bytes);
    const bool aligns = planes.rows.size % tall == 0 && (skew == 0 || planes.rows.size >= 8 * tall);
    const bool streams = T.stream && aligns && skew % bytes_of(type) == 0;
    each_block<type, T>(planes, args, aligns ? skew / bytes_of(type) : 0, thread, threads,
                        [&](const Turn& t, i64 top, i64 left) KILN_LAMBDA {
                          for (i64 column = left; column < least(left + T.columns, t.columns);
                               column += lanes) {
                            for (i64 row = top; row < least(top + T.rows, t.rows); row += tall)
                              turn_tile<type>(t, row, column, streams, T.prefetch);
                          }
                        });
  }
};

template <class Type, TransposeTuning T, class Shape>
struct BufferedTransposeCode {
  using Call = TransposeCall;
  static constexpr int stages = 1;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    using namespace bulk;
    constexpr Element type = Type::element;
    constexpr i64 pitch =
        T.rows + line_bytes / bytes_of(type);  // spreads a tile's stores over the cache's sets
    const TransposeProblem problem = Shape::resolve(call.problem);
    const TransposeArgs args = call.args;
    if (elements_of(problem, args.m) == 0) return;
    alignas(line_bytes) u8 buffer[pitch * T.columns * bytes_of(type)];
    each_block<type, T>(Planes::of(walk_of(problem, args.m)), args, 0, thread, threads,
                        [&](const Turn& t, i64 top, i64 left) KILN_LAMBDA {
                          const Turn block = {address_of<type>(t.from, top * t.from_pitch + left),
                                              t.from_pitch,
                                              buffer,
                                              pitch,
                                              least<i64>(T.rows, t.rows - top),
                                              least<i64>(T.columns, t.columns - left)};
                          for (i64 row = 0; row < block.rows; row += RegisterTile<type>::most_rows) {
                            for (i64 column = 0; column < block.columns; column += lanes)
                              turn_tile<type>(block, row, column, false, T.prefetch);
                          }
                          for (i64 column = 0; column < block.columns; ++column) {
                            copy_run<type, T.stream, 0>(
                                address_of<type>(t.to, (left + column) * t.to_pitch + top),
                                address_of<type>(buffer, column * pitch), block.rows);
                          }
                        });
    end_stream<T.stream>();
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
