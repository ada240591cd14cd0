// Moves elements with no change to their bits: runs as they are, and tiles transposed in registers.
#pragma once

#include "kernel_templates/cpu/bulk/runs.hpp"
#include "kernel_templates/cpu/simd/transpose.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace bulk {

// Two-byte elements move in pairs, as if they were floats.
template <Element E, bool Stream, int Distance>
KILN_ON_CPU void copy_run(void* to, const void* from, i64 n) {
  constexpr i64 in_word = 4 / bytes_of(E);
  const i64 lead = in_word == 2 && n > 0 ? elements_before<E>(to, 4) : 0;
  if (lead != 0) store(to, load<u16>(from));
  const void* words = address_of<E>(from, lead);
  write_run<Element::f32, 2, Stream>(address_of<E>(to, lead), (n - lead) / in_word,
                                     [&](i64 i, auto count) KILN_LAMBDA {
                                       look_ahead<Element::f32, Distance>(words, i);
                                       return read<Element::f32>(words, i, count);
                                     });
  if ((n - lead) % in_word != 0) store(address_of<E>(to, n - 1), load<u16>(address_of<E>(from, n - 1)));
}

// `lanes` columns, and as many rows as make each column a whole vector.
template <Element E>
struct RegisterTile {
  static constexpr int in_word = 4 / bytes_of(E);
  static constexpr int most_rows = lanes * in_word;

  Floats vectors[lanes];

  // Rows past the last repeat it. Prefetches `ahead` bytes past each row, unless that is 0.
  template <class Count>
  KILN_ON_CPU void load(const u8* from, i64 pitch, i64 rows, Count columns, i64 ahead) {
    const auto next = [&](int row) KILN_LAMBDA {
      if (ahead != 0) prefetch(from, ahead);
      // Read as BF16, two bytes become a word's high half.
      const Floats values = read < in_word == 1 ? Element::f32 : Element::bf16 > (from, 0, columns);
      if (row + 1 < rows) from = address_of<E>(from, pitch);
      return as<Words>(values);
    };
    KILN_UNROLLED for (int i = 0; i < lanes; ++i) {
      const Words first = next(i * in_word);
      vectors[i] = as<Floats>(in_word == 1 ? first : first >> 16 | next(2 * i + 1));
    }
    transpose(vectors);
  }

  KILN_ON_CPU void store_whole(u8* to, i64 pitch, bool streams) const {
    KILN_UNROLLED for (int column = 0; column < lanes; ++column, to = address_of<E>(to, pitch)) {
      if (streams) stream<Element::f32>(to, 0, vectors[column]);
      if (!streams) store(to, vectors[column]);
    }
  }

  KILN_ON_CPU void store_part(u8* to, i64 pitch, i64 rows, i64 columns) const {
    KILN_UNROLLED for (int column = 0; column < lanes; ++column, to = address_of<E>(to, pitch)) {
      if (column >= columns) break;
      if (rows == most_rows) store(to, vectors[column]);
      if (rows < most_rows) write<Element::f32>(to, 0, rows / in_word, vectors[column]);
      if (rows % in_word != 0)
        store(address_of<E>(to, rows - 1), static_cast<u16>(as<Words>(vectors[column])[rows / 2]));
    }
  }
};

// A matrix and where its transpose goes. Pitches count elements.
struct Turn {
  const u8* from;
  i64 from_pitch;
  u8* to;
  i64 to_pitch;
  i64 rows;
  i64 columns;
};

// The tile whose corner is at `row` and `column`. `row` may be negative: the tile then lacks its first rows.
template <Element E>
KILN_ON_CPU void turn_tile(const Turn& t, i64 row, i64 column, bool streams, i64 ahead) {
  using Tile = RegisterTile<E>;
  const i64 first = most<i64>(row, 0);
  const i64 rows = least(row + Tile::most_rows, t.rows) - first;
  const i64 columns = least<i64>(lanes, t.columns - column);
  const u8* from = address_of<E>(t.from, first * t.from_pitch + column);
  u8* to = address_of<E>(t.to, column * t.to_pitch + first);
  Tile tile;
  if (rows == Tile::most_rows && columns == lanes) {
    tile.load(from, t.from_pitch, Tile::most_rows, Whole{}, ahead);
    tile.store_whole(to, t.to_pitch, streams);
    return;
  }
  if (columns == lanes) {
    tile.load(from, t.from_pitch, rows, Whole{}, 0);
  } else {
    tile.load(from, t.from_pitch, rows, columns, 0);
  }
  tile.store_part(to, t.to_pitch, rows, columns);
}

}  // namespace bulk
}  // namespace KILN_ISA
}  // namespace kiln::cpu
