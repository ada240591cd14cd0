// The three floating-point formats that activations, outputs and dense weights come in.
#pragma once

#include "kernel_templates/common/types.hpp"

namespace kiln {

enum class Element : i32 { f32, f16, bf16 };

KILN_INLINE constexpr int bytes_of(Element element) { return element == Element::f32 ? 4 : 2; }

KILN_INLINE float f16_to_float(u16 bits) {
#if defined(__CUDA_ARCH__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#elif defined(__AMDGCN__)
  return bits_as<_Float16>(bits);
#else
  const u32 sign = static_cast<u32>(bits & 0x8000U) << 16;
  const u32 magnitude = bits & 0x7FFFU;
  // Subnormals go through an integer, so that a host that flushes them to zero still reads them.
  if (magnitude < 0x0400U)
    return bits_as<float>(sign | bits_as<u32>(static_cast<float>(magnitude) * 0x1p-24F));
  const u32 exponent_shift = magnitude < 0x7C00U ? 112U << 23 : 224U << 23;
  return bits_as<float>(sign | ((magnitude << 13) + exponent_shift));
#endif
}

// Rounds to nearest, ties to even.
KILN_INLINE u16 float_to_f16(float value) {
#if defined(__CUDA_ARCH__)
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#elif defined(__AMDGCN__)
  return bits_as<u16>(static_cast<_Float16>(value));
#else
  const u32 sign = (bits_as<u32>(value) >> 16) & 0x8000U;
  const u32 magnitude = bits_as<u32>(value) & 0x7FFFFFFFU;
  if (magnitude > 0x7F800000U) return static_cast<u16>(sign | 0x7E00U);
  if (magnitude >= 0x47800000U) return static_cast<u16>(sign | 0x7C00U);
  // Adding 0.5 leaves a subnormal's rounded bits at the low end of the sum.
  if (magnitude < 0x38800000U)
    return static_cast<u16>(sign | (bits_as<u32>(bits_as<float>(magnitude) + 0.5F) & 0x7FFU));
  return static_cast<u16>(sign | ((magnitude - (112U << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13));
#endif
}

KILN_INLINE float bf16_to_float(u16 bits) { return bits_as<float>(static_cast<u32>(bits) << 16); }

// Rounds to nearest, ties to even.
KILN_INLINE u16 float_to_bf16(float value) {
  const u32 bits = bits_as<u32>(value);
  if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return static_cast<u16>((bits >> 16) | 0x40U);
  return static_cast<u16>((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

KILN_INLINE float load_element(Element element, const void* data, i64 index) {
  if (element == Element::f32) return static_cast<const float*>(data)[index];
  const u16 bits = static_cast<const u16*>(data)[index];
  return element == Element::f16 ? f16_to_float(bits) : bf16_to_float(bits);
}

KILN_INLINE void store_element(Element element, void* data, i64 index, float value) {
  if (element == Element::f32) {
    static_cast<float*>(data)[index] = value;
  } else {
    static_cast<u16*>(data)[index] = element == Element::f16 ? float_to_f16(value) : float_to_bf16(value);
  }
}

}  // namespace kiln
