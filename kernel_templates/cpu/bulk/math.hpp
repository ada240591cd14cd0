// common/math.hpp for vectors.
#pragma once

#include "kernel_templates/common/math.hpp"
#include "kernel_templates/cpu/simd/simd.hpp"

namespace kiln::math {

template <>
struct Instructions<cpu::Floats> {
  using V = cpu::Floats;

  static KILN_ON_CPU V abs(V x) { return cpu::as<V>(cpu::as<cpu::Words>(x) & 0x7FFFFFFFU); }
  static KILN_ON_CPU V multiply_add(V a, V b, V c) { return cpu::fma(a, b, c); }

  // Each gives b if either is NaN. GCC does not see that x86 has that as one instruction.
#if defined(KILN_SIMD_AVX512)
  static KILN_ON_CPU V larger(V a, V b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
  static KILN_ON_CPU V smaller(V a, V b) { return _mm512_maskz_min_ps(0xFFFF, a, b); }
  static KILN_ON_CPU V sqrt(V x) { return _mm512_maskz_sqrt_ps(0xFFFF, x); }
#elif defined(KILN_SIMD_AVX2)
  static KILN_ON_CPU V larger(V a, V b) { return _mm256_max_ps(a, b); }
  static KILN_ON_CPU V smaller(V a, V b) { return _mm256_min_ps(a, b); }
  static KILN_ON_CPU V sqrt(V x) { return _mm256_sqrt_ps(x); }
#else
  static KILN_ON_CPU V larger(V a, V b) { return a > b ? a : b; }
  static KILN_ON_CPU V smaller(V a, V b) { return a < b ? a : b; }
  static KILN_ON_CPU V sqrt(V x) {
    for (int lane = 0; lane < cpu::lanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
    return x;
  }
#endif

  static KILN_ON_CPU V exp(V x) { return exp_of_bounded(smaller(cpu::splat(89.5F), x)); }

  // For x up to 89.5. It is 2^(n - 1) times 2^(f + 1), with n whole and |f| <= 1/2. At the two ends of the
  // range the first factor's bits are those of 0 and of infinity, so no result is subnormal.
  static KILN_ON_CPU V exp_of_bounded(V x) {
    const V log2_e = cpu::splat(1.44269504F);
    const V rounder = cpu::splat(0x1.8p23F + 126);  // leaves n + 126 in a sum's low bits
    x = larger(cpu::splat(-87.3F), x);
    const V biased = cpu::fma(x, log2_e, rounder);
    const V f = cpu::fma(x, log2_e, rounder - biased);
    V power = cpu::splat(2.65294851e-3F);  // the least relative error, which is 9e-8
    constexpr float factors[] = {0.019343036F, 0.111014675F, 0.48044484F, 1.38629396F, 2.0F};
    KILN_UNROLLED for (const float factor : factors) power = cpu::fma(power, f, cpu::splat(factor));
    return power * cpu::as<V>(cpu::as<cpu::Words>(biased) << 23);
  }
};

}  // namespace kiln::math
