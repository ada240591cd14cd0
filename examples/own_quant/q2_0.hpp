// 32 weights of 2 bits, -2 to 1, with one scale.
#pragma once

#include <kernel_templates/common/quant/policy.hpp>

struct Q2_0 : kiln::BlockDefaults {
  static constexpr const char* name = "q2_0";
  static constexpr const char* header = "q2_0.hpp";
  struct Block {
    kiln::u16 d;
    kiln::u8 q[8];
  };
  static constexpr int weights = 32;
  static constexpr int group = 32;
  static constexpr kiln::Plane low = {.offset = 2, .bits = 2, .run = 1};  // four to a byte, in order
  static constexpr int zero = 2;

  template <class Reader>
  static KILN_INLINE auto d(const Reader& block) {
    return block.half(0);
  }
  static KILN_INLINE void set_scales(Block& block, float d, float /*dmin*/) {
    block.d = kiln::float_to_f16(d);
  }
};
