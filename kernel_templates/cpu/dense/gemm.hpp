// Dense products, blocked for registers and caches: what matmul and convolution run on.
//
// A block of the right operand, `depth` steps by `panels` tiles' widths, stays in the second-level cache,
// either packed or where it is. The left operand's rows pass by once for each block. They are broadcast, so
// in F32 they need no packing, and a tile's rows stay in the first-level cache while they meet all the
// panels. Each thread packs what it uses, so none waits for another.
#pragma once

#include "kernel_templates/cpu/dense/operands.hpp"
#include "kernel_templates/cpu/dense/split.hpp"
#include "kernel_templates/cpu/dense/tile.hpp"

// A stage that calls this code is flattened, so that its sizes are constants throughout. Forcing each level
// inline would have GCC optimize the tiles anew at every one, and take twice as long. Clang flattens only one
// level.
#if defined(__clang__)
#define KILN_FLATTENED KILN_ON_CPU
#else
#define KILN_FLATTENED inline
#endif

namespace kiln::cpu {

struct GemmTuning {
  int rows = 6;  // of a tile
  int vectors = 2;
  int depth = 256;  // of a block
  int panels = 4;
  int unroll = 1;
  int prefetch = 0;  // steps ahead in the right operand; 0 leaves all fetching to the processor
};

// `count` products of [m][k] and [k][n].
struct GemmSizes {
  static constexpr i64 most_rows = 12;
  static constexpr i64 most_depth = 2048;
  static constexpr i64 most_columns = 1024;
  static constexpr i64 most_block = 192 * 1024;
  static constexpr i64 band_tiles = 8;  // so many tiles' rows are staged at once
  static constexpr i64 held_rows = 512;
  static constexpr i64 few_rows = 256;

  i64 count;
  i64 m;
  i64 n;
  i64 k;
  bool staged;  // the left operand is not read in place
  bool narrow;  // y is not F32, so sums are held elsewhere until they are complete

  // One thread's scratch, in floats, for any tuning.
  [[nodiscard]] KILN_INLINE constexpr i64 packed_floats() const {
    return least(most_block, k * (round_up(n, 16) + 128)) + 16;
  }
  [[nodiscard]] KILN_INLINE constexpr i64 staged_stride() const {
    return round_up(least(k, most_depth), 32) + 16;
  }
  [[nodiscard]] KILN_INLINE constexpr i64 staged_floats() const {
    return staged ? band_tiles * most_rows * staged_stride() : 0;
  }
  [[nodiscard]] KILN_INLINE constexpr i64 held_stride() const {
    return round_up(least(n, most_columns), 32) + 16;
  }
  [[nodiscard]] KILN_INLINE constexpr i64 scratch_floats(bool packs) const {
    return (packs ? packed_floats() : 0) + staged_floats() + (narrow ? held_rows * held_stride() : 0);
  }
};

inline namespace KILN_ISA {
namespace dense {

// One block of one product. KnownN is n if that is a constant, and else 0.
template <GemmTuning T, bool Packs, i64 KnownN, class Left, class Right>
struct Block {
  static constexpr int width = T.vectors * lanes;
  static constexpr bool far = T.prefetch != 0;

  const Operands<Left, Right>& operands;
  const GemmSizes& sizes;
  float* scratch;
  Items rows;
  Items columns;
  Items steps;
  Lookahead& next;

  KILN_FLATTENED void multiply() const {
    if constexpr (Packs) operands.right.template pack<far>(steps, columns, panels());
    const i64 band = sizes.staged ? GemmSizes::band_tiles * T.rows : rows.end - rows.begin;
    for (i64 first = rows.begin; first < rows.end; first += band) {
      const Items some = {first, least(first + band, rows.end)};
      if (sizes.staged) operands.left.stage(some, steps, staged(), sizes.staged_stride());
      multiply_band(some);
      if (sizes.narrow && steps.end == sizes.k) round_sums(some);
    }
  }

 private:
  [[nodiscard]] KILN_ON_CPU Panels<width> panels() const { return {scratch, steps.end - steps.begin}; }
  [[nodiscard]] KILN_ON_CPU float* staged() const { return scratch + (Packs ? sizes.packed_floats() : 0); }
  [[nodiscard]] KILN_ON_CPU i64 sums_stride() const {
    return sizes.narrow ? sizes.held_stride() : operands.target.stride;
  }

  [[nodiscard]] KILN_ON_CPU i64 index_of(i64 row, i64 column) const {
    return operands.target.start + row * operands.target.stride + column;
  }

  [[nodiscard]] KILN_ON_CPU float* sums_at(i64 row, i64 column) const {
    if (!sizes.narrow) return static_cast<float*>(operands.target.data) + index_of(row, column);
    return staged() + sizes.staged_floats() + (row - rows.begin) * sums_stride() + column - columns.begin;
  }

  KILN_FLATTENED void multiply_band(Items band) const {
    constexpr int fewer = most(T.rows - 1, 1);
    const i64 tall = tall_tiles<T.rows>(band.end - band.begin);
    i64 row = band.begin;
    for (i64 tile = 0; tile < tall; ++tile, row += T.rows) multiply_rows<T.rows>(band, row, T.rows);
    for (; row < band.end; row += fewer) multiply_rows<fewer>(band, row, least<i64>(fewer, band.end - row));
  }

  template <int Rows>
  KILN_FLATTENED void multiply_rows(Items band, i64 row, i64 count) const {
    const float* left[Rows];
    KILN_UNROLLED for (int r = 0; r < Rows; ++r) {
      const i64 i = row + least<i64>(r, count - 1);
      left[r] = sizes.staged ? staged() + (i - band.begin) * sizes.staged_stride() : operands.left.row(i);
    }
    i64 column = columns.begin;
    if constexpr (KnownN == 0 || KnownN >= width) {
      KILN_ROLLED for (; column + width <= columns.end; column += width)
          multiply_tile<Rows, T.vectors>(left, row, count, column, width);
    }
    if constexpr (KnownN == 0) {
      if (column < columns.end)
        multiply_tile<Rows, T.vectors>(left, row, count, column, columns.end - column);
    } else if constexpr (constexpr int rest = KnownN % width; rest != 0) {
      if (column < columns.end) multiply_tile<Rows, ceil_div(rest, lanes)>(left, row, count, column, rest);
    }
  }

  template <int Rows, int Vectors>
  KILN_FLATTENED void multiply_tile(const float* const (&left)[Rows], i64 row, i64 count, i64 column,
                                    i64 used) const {
    Tile<Rows, Vectors> tile;
    float* sums = sums_at(row, column);
    if constexpr (far) {
      KILN_ROLLED for (int r = 0; r < Rows; ++r) {
        KILN_UNROLLED for (int i = 0; i < Vectors * lanes; i += 16)
            fetch<2>(sums, 4 * (r * sums_stride() + i));
      }
    }
    for (i64 first = steps.begin; first < steps.end;) {
      const Run run = sizes.staged ? Run{0, steps.end - first} : operands.left.run(first, steps.end);
      accumulate(tile, left, run, first, column, used);
      first += run.length;
    }
    add_terms(tile, sums, row, count, column, used);
    tile.each([&](int r, int v, Floats sum) KILN_LAMBDA {
      if (r < count)
        store_first(Element::f32, sums, r * sums_stride() + v * lanes, sum, lanes_below(used, v * lanes));
    });
  }

  template <int Rows, int Vectors>
  KILN_FLATTENED void accumulate(Tile<Rows, Vectors>& tile, const float* const (&left)[Rows], Run run,
                                 i64 first, i64 column, i64 used) const {
    Matrix right[Vectors];
    KILN_UNROLLED for (int v = 0; v < Vectors; ++v) {
      if constexpr (Packs) {
        right[v] = {
            Element::f32,
            panels().at(first - steps.begin, 0) + (column - columns.begin) * panels().steps + v * lanes,
            width};
      } else {
        right[v] = operands.right.at(column + v * lanes).from(first, 0);
      }
    }
    tile.template accumulate<T.unroll>(
        run.length, [&](int r, i64 step) KILN_LAMBDA { return load<float>(left[r] + run.offset + step); },
        [&](i64 step, int v) KILN_LAMBDA {
          if constexpr (Packs) {
            return right[v].at(step, 0);
          } else {
            if (far && v * lanes % 16 == 0) right[v].template prefetch<3>(step + T.prefetch, 0);
            return right[v].at(step, 0, operands.right.readable(lanes_below(used, v * lanes)));
          }
        },
        [&](i64 step) KILN_LAMBDA {
          if constexpr (far) next.at_step(step);
          if (!far || sizes.staged || step % 16 != 0) return;
          KILN_UNROLLED for (int r = 0; r < Rows; ++r)
              fetch<2>(left[r], 4 * (run.offset + step + Rows * operands.left.pitch()));
        });
  }

  // The earlier blocks' sums or, for the first, the biases and an F32 residual.
  template <int Rows, int Vectors>
  KILN_FLATTENED void add_terms(Tile<Rows, Vectors>& tile, const float* sums, i64 row, i64 count, i64 column,
                                i64 used) const {
    const Target& target = operands.target;
    const auto add = [&](const float* terms, i64 stride) KILN_LAMBDA {
      tile.each([&](int r, int v, Floats& sum) KILN_LAMBDA {
        sum += load_first(Element::f32, terms, least<i64>(r, count - 1) * stride + v * lanes,
                          lanes_below(used, v * lanes));
      });
    };
    const bool is_first = steps.begin == 0;
    if (is_first && target.column_bias != nullptr) add(target.column_bias + column, 0);
    if (is_first && target.row_bias != nullptr) {
      tile.each([&](int r, int /*v*/, Floats& sum)
                    KILN_LAMBDA { sum += target.row_bias[row + least<i64>(r, count - 1)]; });
    }
    if (!is_first || (target.residual != nullptr && !sizes.narrow))
      add(is_first ? static_cast<const float*>(target.residual) + index_of(row, column) : sums,
          sums_stride());
  }

  KILN_FLATTENED void round_sums(Items band) const {
    const Target& target = operands.target;
    for (i64 row = band.begin; row < band.end; ++row) {
      each_vector(columns.end - columns.begin, [&](i64 offset, i64 count) KILN_LAMBDA {
        const i64 index = index_of(row, columns.begin + offset);
        Floats sum = load_first(Element::f32, sums_at(row, columns.begin), offset, count);
        if (target.residual != nullptr) sum += load_first(target.type, target.residual, index, count);
        store_first(target.type, target.data, index, sum, count);
      });
    }
  }
};

template <GemmTuning T, bool Packs, i64 KnownN, class Left, class Right>
KILN_FLATTENED void multiply_blocks(const Operands<Left, Right>& operands, const GemmSizes& sizes,
                                    float* scratch,  // NOLINT(readability-non-const-parameter): it is written
                                    Items rows, Items columns) {
  constexpr i64 block_columns = i64{T.panels} * T.vectors * lanes;
  const i64 blocks = most<i64>(ceil_div(sizes.k, T.depth), 1);
  const i64 depth = round_up(ceil_div(sizes.k, blocks), 16);
  const i64 height = sizes.narrow ? GemmSizes::held_rows : rows.end - rows.begin;
  for (i64 column = columns.begin; column < columns.end; column += block_columns) {
    for (i64 row = rows.begin; row < rows.end; row += height) {
      KILN_ROLLED for (i64 block = 0; block < blocks; ++block) {
        const auto steps_of = [&](i64 i)
                                  KILN_LAMBDA { return Items{i * depth, least((i + 1) * depth, sizes.k)}; };
        const auto columns_from = [&](i64 first) KILN_LAMBDA {
          return Items{first, least(first + block_columns, columns.end)};
        };
        // Many rows would push the next block out again, and make its cost small anyway.
        Lookahead next;
        if (T.prefetch != 0 && rows.end - rows.begin <= GemmSizes::few_rows)
          next = operands.right.lookahead(steps_of((block + 1) % blocks),
                                          columns_from(block + 1 < blocks ? column : column + block_columns));
        Block<T, Packs, KnownN, Left, Right>{
            operands,        sizes, scratch, {row, least(row + height, rows.end)}, columns_from(column),
            steps_of(block), next}
            .multiply();
      }
    }
  }
}

// One thread's share. operands_of(i) gives those of product i.
template <GemmTuning T, bool Packs, i64 KnownN, class OperandsOf>
KILN_FLATTENED void multiply(const GemmSizes& sizes, const Workspace& workspace, int thread, int threads,
                             OperandsOf operands_of) {
  constexpr int width = T.vectors * lanes;
  const Seat seat(workspace, sizes.scratch_floats(Packs), thread, threads);
  if (!seat.is_taken() || sizes.n == 0) return;
  const i64 panels = ceil_div(sizes.n, width);
  Share mine = {{0, sizes.count * panels}, {0, sizes.m}};
  if (seat.threads > 1) {
    mine = share_among(sizes.count * panels, T.vectors, sizes.count * ceil_div(sizes.n, lanes), sizes.m,
                       Packs ? 8 : 2, thread, seat.threads);
  }
  for (i64 product = mine.panels.begin / panels; product * panels < mine.panels.end; ++product) {
    const i64 first = most<i64>(mine.panels.begin - product * panels, 0) * width;
    const i64 end = least((mine.panels.end - product * panels) * width, sizes.n);
    multiply_blocks<T, Packs, KnownN>(operands_of(product), sizes, seat.scratch, mine.rows, {first, end});
  }
}

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
