// Quant policies' Readers that hold one block of a different row in each lane.
#pragma once

#include "kernel_templates/cpu/matmul/row_vector.hpp"

namespace kiln::cpu {

template <class Q>
concept LaneReadable = BlockQuant<Q>;

inline namespace KILN_ISA {

// Up to four bytes for each lane, one by one: for the pieces of unusual blocks, which no vector load suits.
template <int Bytes>
KILN_ON_CPU Words load_each(const u8* from, i64 step) {
  Words words = {};
  KILN_UNROLLED for (int lane = 0; lane < lanes; ++lane) {
    u32 word = 0;
    __builtin_memcpy(&word, from + lane * step, Bytes);
    words[lane] = word;
  }
  return words;
}

// What both layouts share. `Pieces` gives word(index), and edge(tail) and edge_half(tail) for the head or the
// tail.
template <class Q, class Pieces>
struct LaneReader : Pieces {
  using Word = Words;
  using Float = Floats;

  static constexpr rows16::Cuts cuts = rows16::cuts<Q>();

  KILN_ON_CPU Words word(int offset) const { return Pieces::word_at((offset - cuts.head) / 4); }
  KILN_ON_CPU Words byte(int offset) const { return from(offset) & 0xFFU; }
  KILN_ON_CPU Floats half(int offset) const {
    if ((cuts.head == 2 && offset == 0) || (cuts.tail == 2 && offset == block_bytes<Q> - 2))
      return Pieces::edge_half(offset != 0);
    return low_f16(cuts.head % 2 == 0 && offset % 2 == 0 ? from(offset)
                                                         : byte(offset) | byte(offset + 1) << 8);
  }
  static KILN_ON_CPU Floats as_float(Words bits) { return as<Floats>(bits); }
  // GCC would turn a known factor into five shifts and additions.
  static KILN_ON_CPU Words times(Words words, u32 factor) {
    asm("" : "+r"(factor));
    return words * factor;
  }

 private:
  // The byte at `offset`, with the rest of its piece above it.
  KILN_ON_CPU Words from(int offset) const {
    if (offset < cuts.head) return Pieces::edge(false) >> (8 * offset);
    const int inner = offset - cuts.head;
    return (inner < 4 * cuts.words ? Pieces::word_at(inner / 4) : Pieces::edge(true)) >> (8 * (inner % 4));
  }
};

// Layout::rows16: every piece is one load.
template <class Q>
struct PackedPieces {
  static constexpr rows16::Cuts cuts = rows16::cuts<Q>();

  const u8* tile;
  i64 lane;  // the strip's row that lane 0 holds

  KILN_ON_CPU void open(const RowVector& rows, i64 /*row_step*/, i64 block) {
    tile = rows.data + block * rows16::rows * block_bytes<Q>;
    lane = lanes == rows16::rows ? 0 : rows.first % rows16::rows;
  }
  KILN_ON_CPU Words word_at(int index) const {
    return load<Words>(tile + i64{rows16::rows} * (cuts.head + 4 * index) + 4 * lane);
  }
  KILN_ON_CPU Words edge(bool tail) const {
    if constexpr (cuts.head == 3 || cuts.tail == 3) {
      if ((tail ? cuts.tail : cuts.head) == 3) return load_each<3>(edge_at(tail), 3);
    }
    return (tail ? cuts.tail : cuts.head) == 1 ? load_u8(edge_at(tail)) : load_u16(edge_at(tail));
  }
  KILN_ON_CPU Floats edge_half(bool tail) const { return load_f16(edge_at(tail)); }
  KILN_ON_CPU const u8* edge_at(bool tail) const {
    return tail ? tile + rows16::rows * (block_bytes<Q> - cuts.tail) + cuts.tail * lane
                : tile + cuts.head * lane;
  }
};

// Layout::gguf: 16 bytes of each row at a time are transposed into words, at five operations a vector.
template <class Q>
struct TransposedPieces {
  static constexpr rows16::Cuts cuts = rows16::cuts<Q>();

  Words words[cuts.words];
  Words head;
  Words tail;

  KILN_ON_CPU void open(const RowVector& rows, i64 row_step, i64 block) {
    const u8* start = rows.data + block * block_bytes<Q>;
    if constexpr (cuts.words < 4) {
      KILN_UNROLLED for (int word = 0; word < cuts.words; ++word) words[word] =
          load_each<4>(start + cuts.head + i64{4} * word, row_step);
      head = load_each<cuts.head>(start, row_step);
      tail = load_each<cuts.tail>(start + block_bytes<Q> - cuts.tail, row_step);
    } else {
      transpose(start, row_step);
    }
  }
  KILN_ON_CPU void transpose(const u8* start, i64 row_step) {
    Words four[4];
    KILN_UNROLLED for (int word = 0; word < cuts.words; word += 4) {
      const int first =
          least(word, cuts.words - 4);  // the last four step back, so as to stay inside the block
      gather(four, start + cuts.head + i64{4} * first, row_step);
      KILN_UNROLLED for (int i = word - first; i < 4; ++i) words[first + i] = four[i];
    }
    if constexpr (cuts.head != 0) {
      gather(four, start, row_step);
      head = four[0];
    }
    if constexpr (cuts.tail != 0) {
      gather(four, start + block_bytes<Q> - 16, row_step);
      tail = four[3] >> (32 - 8 * cuts.tail);
    }
  }
  KILN_ON_CPU Words word_at(int index) const { return words[index]; }
  KILN_ON_CPU Words edge(bool is_tail) const { return is_tail ? tail : head; }
  KILN_ON_CPU Floats edge_half(bool is_tail) const { return low_f16(edge(is_tail)); }

  static KILN_ON_CPU void gather(Words (&four)[4], const u8* from, i64 row_step) {
    KILN_UNROLLED for (int row = 0; row < 4; ++row) four[row] =
        load_quads(from + row * row_step, 4 * row_step);
    transpose_quads(four);
  }
};

// Byte `index` of each lane, sign-extended.
KILN_ON_CPU Floats signed_byte(Words bytes, int index) {
  return to_floats(as<Ints>(bytes << (24 - 8 * index)) >> 24);
}

// A weight is scale * value + offset.
struct LaneFactors {
  Floats scale;
  Floats offset;
};

// One block of each lane's row, with its d and dmin read once.
template <class Q, class Pieces>
struct LaneBlock {
  LaneReader<Q, Pieces> reader;
  LaneFactors whole;

  KILN_ON_CPU void open(const RowVector& rows, i64 row_step, i64 block) {
    reader.open(rows, row_step, block);
    whole = {Q::d(reader), Floats{}};
    if constexpr (HasMin<Q>) whole.offset = -Q::dmin(reader);
  }

  KILN_ON_CPU LaneFactors factors(int group) const {
    LaneFactors result = whole;
    if constexpr (HasGroupScales<Q>) result.scale *= signed_byte(Q::scales(reader, group / 4), group % 4);
    if constexpr (HasGroupMins<Q>) result.offset *= signed_byte(Q::mins(reader, group / 4), group % 4);
    return result;
  }
};

template <class Q>
constexpr int extreme_weight(bool greatest) {
  int found = code_value<Q>(0);
  for (u32 code = 1; code < 1U << code_bits<Q>; ++code)
    found = greatest ? most(found, code_value<Q>(code)) : least(found, code_value<Q>(code));
  return found;
}

// Weights i to i + 3 as bytes, each its value plus `bias`: signed bytes, or else unsigned ones.
template <class Q, bool Signed>
struct WeightBytes {
  static constexpr bool flips = !HasTable<Q> && code_bits<Q> == 8 && Signed != Q::is_signed;
  static constexpr int bias =
      !Signed ? -extreme_weight<Q>(false) : (HasTable<Q> || Q::is_signed ? 0 : Q::zero - (flips ? 128 : 0));

  static constexpr Table biased_table() {
    Table table = {};
    for (u32 code = 0; code < 16; ++code) table.values[code] = static_cast<i8>(code_value<Q>(code) + bias);
    return table;
  }

  template <class Reader>
  static KILN_ON_CPU Words at(const Reader& reader, int i) {
    const Words codes = code_bytes<Q>(reader, i);
    if constexpr (HasTable<Q>) {
      static constexpr Table table = biased_table();
      return look_up(table.values, codes);
    } else {
      return flips ? codes ^ 0x80808080U : codes;
    }
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
