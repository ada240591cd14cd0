// Arithmetic that reads the same on a float, on any device, and on a CPU's vector of floats.
#pragma once

#include "kernel_templates/common/types.hpp"

namespace kiln::math {

#if defined(__CUDACC_RTC__)
inline constexpr float infinity = __builtin_bit_cast(float, 0x7F800000U);
#else
inline constexpr float infinity = __builtin_huge_valf();
#endif

// cpu/bulk/math.hpp has the one for vectors.
template <class V>
struct Instructions;

template <>
struct Instructions<float> {
  static KILN_INLINE float abs(float x) { return bits_as<float>(bits_as<u32>(x) & 0x7FFFFFFFU); }
  static KILN_INLINE float larger(float a, float b) { return a > b ? a : b; }
  static KILN_INLINE float smaller(float a, float b) { return a < b ? a : b; }
  static KILN_INLINE float multiply_add(float a, float b, float c) { return a * b + c; }
  static KILN_INLINE float exp(float x) {
#if defined(__CUDA_ARCH__)
    return __expf(x);
#elif defined(__AMDGCN__)
    return __builtin_amdgcn_exp2f(x * 1.44269504089F);
#else
    return __builtin_expf(x);
#endif
  }
};

// In every lane.
template <class V>
KILN_INLINE V constant(float value) {
  return value - V{};
}

template <class V>
KILN_INLINE V abs(V x) {
  return Instructions<V>::abs(x);
}

// These two leave a NaN as it is.
template <class V>
KILN_INLINE V at_least(V x, float low) {
  return Instructions<V>::larger(constant<V>(low), x);
}

template <class V>
KILN_INLINE V at_most(V x, float high) {
  return Instructions<V>::smaller(constant<V>(high), x);
}

// Within about 3 + |x| units in the last place. A result below 2^-125 may be 0.
template <class V>
KILN_INLINE V exp(V x) {
  return Instructions<V>::exp(x);
}

// The coefficients come with the highest power's first.
template <class V, class... Floats>
KILN_INLINE V polynomial(V x, float first, Floats... rest) {
  V sum = constant<V>(first);
  ((sum = Instructions<V>::multiply_add(sum, x, constant<V>(rest))), ...);
  return sum;
}

}  // namespace kiln::math
