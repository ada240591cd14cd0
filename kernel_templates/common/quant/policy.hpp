// What a quant policy is, and the decoding that all of them share.
//
// A dense policy names an Element. A block policy describes its bits and holds no loop: weight i of a block
// is
//
//     d * S(i / group) * value(i) - dmin * M(i / group)
//
// where value(i) is the code in planes `low` and `high`, less `zero` (or signed, or looked up in `table`).
// `d`, and the optional `dmin`, `scales` and `mins`, read the block through a Reader. So the same lines
// decode one block on a GPU thread and sixteen blocks in the lanes of a CPU vector. A Reader has:
//
//     Word, Float          32-bit unsigned and float types, scalar or vector
//     word(offset)         32 bits; offset - word_origin<Quant> is a multiple of 4
//     byte(offset)         8 bits, as a Word
//     half(offset)         an F16, as a Float
//     static as_float(w)   a Word's bits as a Float
#pragma once

#include "kernel_templates/common/element.hpp"

namespace kiln {

// Codes of `bits` bits, starting `offset` bytes into a block. The first `run` codes take the low bits of
// `run` consecutive bytes, the next `run` the bits above them, and so on until those bytes are full. So with
// a run of 1, the codes simply follow each other.
struct Plane {
  int offset = 0;
  int bits = 0;
  int run = 1;

  KILN_INLINE constexpr int byte_of(int i) const { return offset + i / (run * 8 / bits) * run + i % run; }
  KILN_INLINE constexpr int shift_of(int i) const { return bits * (i / run % (8 / bits)); }
};

// The values of sixteen 4-bit codes.
struct Table {
  i8 values[16];
};

// A block policy derives from this and overrides what differs.
struct BlockDefaults {
  static constexpr int gguf_type = -1;  // none
  static constexpr Plane high = {};     // bits above `low`'s, if any
  static constexpr int zero = 0;
  static constexpr bool is_signed = false;  // 8-bit codes in two's complement
};

template <class Q>
concept NamedFormat = requires {
  typename Q::Block;
  Q::name;
  Q::gguf_type;
  Q::weights;
};

template <class Q>
concept DenseQuant = NamedFormat<Q> && requires { Q::element; };

template <class Q>
concept BlockQuant = NamedFormat<Q> && requires(typename Q::Block block) {
  Q::group;
  Q::low;
  Q::high;
  Q::set_scales(block, 1.0F, 1.0F);
};

template <class Q>
concept QuantPolicy = DenseQuant<Q> || BlockQuant<Q>;

// Reads one block at any address, a byte at a time.
struct ByteReader {
  using Word = u32;
  using Float = float;

  const u8* block;

  KILN_INLINE u32 byte(int offset) const { return block[offset]; }
  KILN_INLINE u32 word(int offset) const { return pair(offset) | pair(offset + 2) << 16; }
  KILN_INLINE float half(int offset) const { return f16_to_float(static_cast<u16>(pair(offset))); }
  KILN_INLINE u32 pair(int offset) const { return byte(offset) | byte(offset + 1) << 8; }
  static KILN_INLINE float as_float(u32 bits) { return bits_as<float>(bits); }
};

template <class Q>
concept HasMin = requires(ByteReader block) { Q::dmin(block); };

// `scales(block, quad)` holds S of groups 4 * quad to 4 * quad + 3, a signed byte each; `mins` holds M alike.
template <class Q>
concept HasGroupScales = requires(ByteReader block) { Q::scales(block, 0); };

template <class Q>
concept HasGroupMins = requires(ByteReader block) { Q::mins(block, 0); };

template <class Q>
concept HasTable = requires { Q::table; };

template <class Q>
inline constexpr int block_bytes = static_cast<int>(sizeof(typename Q::Block));

template <class Q>
inline constexpr int word_origin = Q::low.offset % 4;

template <class Q>
inline constexpr int code_bits = Q::low.bits + Q::high.bits;

template <class Q>
KILN_INLINE constexpr i64 row_bytes(i64 k) {
  return k / Q::weights * block_bytes<Q>;
}

// Subtracts `amount` from each of four bytes below 128, leaving signed bytes.
template <class Word>
KILN_INLINE Word subtract_bytes(Word bytes, u32 amount) {
  return ((bytes | 0x80808080U) - amount * 0x01010101U) ^ 0x80808080U;
}

// One plane's bits of weights i to i + 3 (i a multiple of 4), moved to bit `To` of a byte each.
template <Plane P, int To, class Reader>
KILN_INLINE typename Reader::Word plane_bytes(const Reader& block, int i) {
  constexpr Plane plane = P;
  constexpr u32 mask = ((1U << plane.bits) - 1) * 0x01010101U << To;
  if constexpr (plane.run == 1 && plane.bits > 1) {
    constexpr u32 two_codes = (1U << 2 * plane.bits) - 1;
    const auto codes = block.word(plane.offset + i * plane.bits / 32 * 4) >> (i * plane.bits % 32);
    const auto pairs = (codes & two_codes) | (codes >> 2 * plane.bits & two_codes) << 16;
    return (pairs | pairs << (8 - plane.bits)) << To & mask;
  } else if constexpr (plane.run == 1) {
    const auto four_bits = (block.word(plane.offset + i / 32 * 4) >> (i % 32)) & 15U;
    constexpr u32 spread = 0x00204081U << To;
    if constexpr (requires { Reader::times(four_bits, spread); }) {
      return Reader::times(four_bits, spread) & mask;
    } else {
      return (four_bits * spread) & mask;
    }
  } else {
    const auto word = block.word(plane.byte_of(i));
    const int shift = plane.shift_of(i);
    return (shift >= To ? word >> (shift - To) : word << (To - shift)) & mask;
  }
}

// The raw codes of weights i to i + 3 (i a multiple of 4), a byte each.
template <BlockQuant Q, class Reader>
KILN_INLINE typename Reader::Word code_bytes(const Reader& block, int i) {
  if constexpr (Q::high.bits == 0) {
    return plane_bytes<Q::low, 0>(block, i);
  } else {
    return plane_bytes<Q::low, 0>(block, i) | plane_bytes<Q::high, Q::low.bits>(block, i);
  }
}

template <BlockQuant Q>
KILN_INLINE constexpr int code_value(u32 code) {
  if constexpr (HasTable<Q>) {
    constexpr Table table = Q::table;
    return table.values[code];
  } else {
    return Q::is_signed ? static_cast<int>(code ^ 128U) - 128 : static_cast<int>(code) - Q::zero;
  }
}

// Weight i of a block is scale * code_value - min, with the factors of group i / Q::group.
struct GroupFactors {
  float scale;
  float min;
};

template <BlockQuant Q, class Reader>
KILN_INLINE GroupFactors group_factors(const Reader& block, int group) {
  GroupFactors factors{Q::d(block), 0.0F};
  const int shift = group % 4 * 8;
  if constexpr (HasGroupScales<Q>) {
    factors.scale *= static_cast<float>(static_cast<i8>(Q::scales(block, group / 4) >> shift));
  }
  if constexpr (HasMin<Q>) factors.min = Q::dmin(block);
  if constexpr (HasGroupMins<Q>) {
    factors.min *= static_cast<float>(static_cast<i8>(Q::mins(block, group / 4) >> shift));
  }
  return factors;
}

// Decodes one block plainly. Without fused multiply-adds this is ggml's result, bit for bit.
template <QuantPolicy Q>
KILN_INLINE void decode_block(const void* data, float* weights) {
  if constexpr (DenseQuant<Q>) {
    weights[0] = load_element(Q::element, data, 0);
  } else {
    const ByteReader block{static_cast<const u8*>(data)};
    for (int group = 0; group < Q::weights / Q::group; ++group) {
      const GroupFactors factors = group_factors<Q>(block, group);
      for (int i = group * Q::group; i < (group + 1) * Q::group; i += 4) {
        const u32 codes = code_bytes<Q>(block, i);
        for (int j = 0; j < 4; ++j) {
          const auto value = static_cast<float>(code_value<Q>((codes >> (8 * j)) & 255U));
          weights[i + j] = factors.scale * value - factors.min;
        }
      }
    }
  }
}

}  // namespace kiln
