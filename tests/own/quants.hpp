// Quant types whose blocks are shaped like none of the built-in ones.
#pragma once

#include "kernel_templates/common/quant/policy.hpp"

namespace mine {

// `Bytes` bytes, with an F16 scale at `Scale`.
template <int Bytes, int Scale, int Weights>
struct Scaled : kiln::BlockDefaults {
  static constexpr const char* header = "quants.hpp";
  struct Block {
    kiln::u8 bytes[Bytes];
  };
  static constexpr int weights = Weights;
  static constexpr int group = 32;

  template <class Reader>
  static KILN_INLINE auto d(const Reader& block) {
    return block.half(Scale);
  }
  static KILN_INLINE void set_scales(Block& block, float d, float /*dmin*/) {
    const kiln::u16 bits = kiln::float_to_f16(d);
    block.bytes[Scale] = bits & 255U;
    block.bytes[Scale + 1] = bits >> 8U;
  }
};

// Neighbouring weights share a byte.
struct Nibbles : Scaled<18, 16, 32> {
  static constexpr const char* name = "nibbles";
  static constexpr kiln::Plane low = {.offset = 0, .bits = 4, .run = 1};
  static constexpr int zero = 7;
};

// Smaller than a vector load.
struct ThreeBits : Scaled<14, 0, 32> {
  static constexpr const char* name = "three_bits";
  static constexpr kiln::Plane low = {.offset = 2, .bits = 2, .run = 8};
  static constexpr kiln::Plane high = {.offset = 10, .bits = 1, .run = 1};
  static constexpr int zero = 4;
};

// Three bytes before its codes, and three after.
struct OddEnds : Scaled<22, 1, 64> {
  static constexpr const char* name = "odd_ends";
  static constexpr kiln::Plane low = {.offset = 3, .bits = 2, .run = 16};
  static constexpr int zero = 1;
};

// One scale for 128 weights, at an odd offset.
struct Wide : Scaled<69, 67, 128> {
  static constexpr const char* name = "wide";
  static constexpr kiln::Plane low = {.offset = 0, .bits = 4, .run = 64};
  static constexpr int zero = 8;
};

}  // namespace mine
