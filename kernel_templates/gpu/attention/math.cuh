// The arithmetic that attention and rope_append need beyond port.cuh.
#pragma once

#include "kernel_templates/gpu/port.cuh"

namespace kiln::gpu::flash {

KILN_DEVICE float power_of_two(float x) {
#if defined(__CUDA_ARCH__)
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
#elif defined(__AMDGCN__)
  return __builtin_amdgcn_exp2f(x);
#else
  return __builtin_exp2f(x);
#endif
}

KILN_DEVICE float quick_divide(float a, float b) {
#if defined(__CUDA_ARCH__)
  return __fdividef(a, b);
#elif defined(__AMDGCN__)
  return a * __builtin_amdgcn_rcpf(b);
#else
  return a / b;
#endif
}

KILN_DEVICE float larger(float a, float b) {
#if defined(__CUDA_ARCH__)
  return fmaxf(a, b);
#elif defined(__AMDGCN__)
  return __builtin_fmaxf(a, b);
#else
  return most(a, b);
#endif
}

// These two combine the lanes whose numbers differ only in the bits from `From` up to, but not, `To`.
template <int From = 1, int To = warp_size>
KILN_DEVICE float sum_across(float value) {
  KILN_UNROLL for (int bit = From; bit < To; bit *= 2)
    value += shuffle_xor(value, bit);
  return value;
}

template <int From = 1, int To = warp_size>
KILN_DEVICE float largest_across(float value) {
  KILN_UNROLL for (int bit = From; bit < To; bit *= 2)
    value = larger(value, shuffle_xor(value, bit));
  return value;
}

KILN_DEVICE int thread_number() { return static_cast<int>(thread_index().x); }
KILN_DEVICE int lane_number() { return static_cast<int>(thread_index().x % warp_size); }
KILN_DEVICE int warp_number() { return static_cast<int>(thread_index().x / warp_size); }

}  // namespace kiln::gpu::flash
