// A ByteDot for weights from Least to Greatest, whose bytes may exceed them by a bias. start() takes the
// correction() for that, which depends only on the activations; its `x` is the sum of their vectors.
#pragma once

#include "kernel_templates/cpu/simd/simd.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {

template <int Least, int Greatest, int Steps>
struct BiasedDot : ByteDot<Greatest - Least, Steps> {
  static KILN_ON_CPU i32 correction(int bias, Words x) { return -bias * static_cast<i16>(sum_of(x)); }
  KILN_ON_CPU void start(i32 correction) { this->total = splat(correction); }
};

#if (defined(KILN_SIMD_AVX2) || defined(KILN_SIMD_AVX512)) && !defined(KILN_SIMD_DOT)
// Additions of 16 bits wrap, so only their corrected sum need fit. With a correction for each half of a lane,
// weights that lie around zero are widened half as often as their bytes' range would allow.
template <int Least, int Greatest, int Steps>
  requires(Least < 0 && Steps * 2 * 127 * most(-Least, Greatest) <= 32767)
struct BiasedDot<Least, Greatest, Steps> {
  static constexpr bool is_signed = false;
  Ints total;
  Native pairs;

  static KILN_ON_CPU i32 correction(int bias, Words x) {
    Words shifts = {};
    KILN_UNROLLED for (int lane = 0; lane < lanes; ++lane) shifts[lane] = lane % 4 / 2 * 16;
    const u32 both = sum_of(x << shifts) * static_cast<u32>(-bias);
    return static_cast<i32>(both + 2 * (both & 0x8000U));  // a negative low half has borrowed from the high
  }
  KILN_ON_CPU void start(i32 correction) { pairs = as<Native>(splat(correction)); }
  KILN_ON_CPU void add(Words w, Words x, int step) {
    pairs = add_pairs(pairs, pair_products(w, x));
    settle(pairs);
    if (step + 1 == Steps) total = widen_pairs(pairs);
  }
};
#endif

}  // namespace KILN_ISA
}  // namespace kiln::cpu
