// Loads and stores of a vector's first `count` lanes, from 0 to all of them. They touch no other memory.
#pragma once

#include "kernel_templates/cpu/simd/simd.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {

#if defined(KILN_SIMD_AVX512) && !defined(KILN_SIMD_PROVIDED)

KILN_ON_CPU __mmask16 first_lanes(i64 count) { return static_cast<__mmask16>((1U << count) - 1); }

// The other lanes are zero.
KILN_ON_CPU Floats load_first(Element element, const void* data, i64 index, i64 count) {
  if (__builtin_constant_p(count) && count == lanes) return load_floats(element, data, index);
  const u8* from = static_cast<const u8*>(data) + index * bytes_of(element);
  if (element == Element::f32) return _mm512_maskz_loadu_ps(first_lanes(count), from);
  const __m256i halves = _mm256_maskz_loadu_epi16(first_lanes(count), from);
  return load_floats(element, &halves, 0);
}

KILN_ON_CPU void store_first(Element element, void* data, i64 index, Floats values, i64 count) {
  u8* to = static_cast<u8*>(data) + index * bytes_of(element);
  if (__builtin_constant_p(count) && count == lanes) {
    store_floats(element, data, index, values);
  } else if (element == Element::f32) {
    _mm512_mask_storeu_ps(to, first_lanes(count), values);
  } else {
    __m256i halves;
    store_floats(element, &halves, 0, values);
    _mm256_mask_storeu_epi16(to, first_lanes(count), halves);
  }
}

#else

__attribute__((noinline)) inline Floats load_some(Element element, const void* data, i64 index, i64 count) {
  return load_floats(element, data, index, count);
}

// The other lanes are zero.
KILN_ON_CPU Floats load_first(Element element, const void* data, i64 index, i64 count) {
  if (count == lanes) return load_floats(element, data, index);
#if defined(KILN_SIMD_AVX2) && !defined(KILN_SIMD_PROVIDED)
  if (element == Element::f32) {
    return _mm256_maskload_ps(static_cast<const float*>(data) + index,
                              as<Native>(Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<i32>(count)));
  }
#endif
  return load_some(element, data, index, count);
}

// AVX2's masked store is no faster than this on AMD's processors.
__attribute__((noinline)) inline void store_some(Element element, void* data, i64 index, Floats values,
                                                 i64 count) {
  u8 bytes[vector_bytes];
  store_floats(element, bytes, 0, values);
  __builtin_memcpy(static_cast<u8*>(data) + index * bytes_of(element), bytes,
                   static_cast<u64>(count * bytes_of(element)));
}

KILN_ON_CPU void store_first(Element element, void* data, i64 index, Floats values, i64 count) {
  if (count == lanes) {
    store_floats(element, data, index, values);
  } else {
    store_some(element, data, index, values, count);
  }
}

#endif

// How many lanes of a vector that starts at `first` lie below `end`.
KILN_ON_CPU constexpr i64 lanes_below(i64 end, i64 first) {
  return least<i64>(most<i64>(end - first, 0), lanes);
}

}  // namespace KILN_ISA
}  // namespace kiln::cpu
