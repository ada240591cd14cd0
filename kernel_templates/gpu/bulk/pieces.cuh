// A piece is `Width` consecutive elements, which one load or store moves where their address allows it.
#pragma once

#include "kernel_templates/common/bulk/walk.hpp"
#include "kernel_templates/gpu/elements.cuh"

namespace kiln::gpu::bulk {

using namespace kiln::bulk;

// A grid too long for its x goes on in y, and may then have more blocks than there is work for.
KILN_DEVICE i64 block_number() { return i64{block_index().y} * grid_size().x + block_index().x; }

KILN_DEVICE int thread_number() { return static_cast<int>(thread_index().x); }

// Elements as they are stored, one to a word.
template <int Width>
struct Bits {
  u32 at[Width];
};

// Whether all pieces start at a multiple of their size, if `counts` of elements lie between them and `data`.
template <Element E, int Width, class... Counts>
KILN_DEVICE bool is_aligned(const void* data, Counts... counts) {
  return reinterpret_cast<u64>(data) % least(Width * bytes_of(E), 16) == 0 && ((counts % Width == 0) && ...);
}

// `left` counts the elements from a piece's first to the end of its run, and may be negative. With `Wide`, a
// piece is aligned, and lies wholly inside its run or wholly past it. Results have the same bits either way.
template <Element E, int Width, bool Wide>
struct Pieces {
  static constexpr int bytes = bytes_of(E);
  static constexpr int words = Width * bytes / 4;

  static KILN_DEVICE u32 bits_of(float value) {
    return bytes == 4 ? bits_as<u32>(value) : float_to_f16(value);
  }

  template <Access How>
  static KILN_DEVICE u32 read_one(const void* data, i64 index) {
    const u8* from = static_cast<const u8*>(data) + index * bytes;
    return bytes == 4 ? load<u32, How>(from) : load<u16, How>(from);
  }

  template <Access How>
  static KILN_DEVICE Bits<Width> read_bits(const void* data, i64 index, i64 left, u32 padding = 0) {
    Bits<Width> piece;
    if constexpr (Wide && Width > 1) {
      constexpr int unit = least(words, 4);
      KILN_UNROLL for (int first = 0; first < words; first += unit) {
        Words<unit> loaded;
        KILN_UNROLL for (u32& word : loaded.at)
          word = bytes == 4 ? padding : padding * 0x10001U;
        if (left > 0)
          loaded = load<Words<unit>, How>(static_cast<const u8*>(data) + index * bytes + 4 * first);
        KILN_UNROLL for (int j = 0; j < unit * 4 / bytes; ++j)
          piece.at[first * 4 / bytes + j] =
              bytes == 4 ? loaded.at[j] : loaded.at[j / 2] >> (j % 2 * 16) & 0xFFFFU;
      }
    } else {
      KILN_UNROLL for (int j = 0; j < Width; ++j)
        piece.at[j] = j < left ? read_one<How>(data, index + j) : padding;
    }
    return piece;
  }

  static KILN_DEVICE void write_bits(void* data, i64 index, i64 left, const Bits<Width>& piece) {
    u8* to = static_cast<u8*>(data) + index * bytes;
    if constexpr (Wide && Width > 1) {
      Words<words> packed;
      KILN_UNROLL for (int j = 0; j < Width; j += 4 / bytes)
        packed.at[j * bytes / 4] = bytes == 4 ? piece.at[j] : piece.at[j] | piece.at[j + 4 / bytes - 1] << 16;
      if (left > 0) store(to, packed);
    } else {
      KILN_UNROLL for (int j = 0; j < Width; ++j) {
        if (j < left && bytes == 4) store(to + j * bytes, piece.at[j]);
        if (j < left && bytes == 2) store(to + j * bytes, static_cast<u16>(piece.at[j]));
      }
    }
  }

  static KILN_DEVICE Floats<Width> to_floats(const Bits<Width>& piece) {
    Floats<Width> values;
    KILN_UNROLL for (int j = 0; j < Width; ++j)
      values.at[j] = element_in(E, piece.at + j, 0);
    return values;
  }

  template <Access How>
  static KILN_DEVICE Floats<Width> read(const void* data, i64 index, i64 left, float padding = 0) {
    return to_floats(read_bits<How>(data, index, left, bits_of(padding)));
  }

  static KILN_DEVICE void write(void* data, i64 index, i64 left, const Floats<Width>& values) {
    Bits<Width> piece;
    KILN_UNROLL for (int j = 0; j < Width; ++j)
      piece.at[j] = bits_of(values.at[j]);
    write_bits(data, index, left, piece);
  }

  // The elements of one of a walk's arrays that the output's piece at `index` is made from.
  template <Access How, i64 Offsets::* Array>
  static KILN_DEVICE Bits<Width> gather(const void* data, const Walk& walk, i64 index, i64 left) {
    const i64 step = Offsets{walk.inner().first, walk.inner().second}.*Array;
    Bits<Width> piece;
    if (Wide && (walk.rank == 1 || walk.inner().size % Width == 0)) {
      const i64 start = walk.offsets(index).*Array;
      if (step == 1) return read_bits<How>(data, start, left);
      KILN_UNROLL for (int j = 0; j < Width; ++j)
        piece.at[j] = j > 0 && step == 0 ? piece.at[0] : left > 0 ? read_one<How>(data, start + j * step) : 0;
    } else {
      KILN_UNROLL for (int j = 0; j < Width; ++j)
        piece.at[j] = j < left ? read_one<How>(data, walk.offsets(index + j).*Array) : 0;
    }
    return piece;
  }
};

}  // namespace kiln::gpu::bulk
