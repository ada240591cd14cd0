// Lets a host compiler build ordinary CUDA for the emulator: its keywords, atomics and common intrinsics.
// Call the kernel inside kiln::gpu::run_as_cuda.
#pragma once

#if !defined(__CUDACC__) && !defined(__CUDACC_RTC__) && !defined(__HIP__)

// NOLINTBEGIN(modernize-deprecated-headers): CUDA has their names in the global namespace
#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)

#include "kernel_templates/source/constants.hpp"
#include "kernel_templates/source/threads.cuh"

#define __HOST_DEFINES_H__
#define __global__
#define __device__
#define __host__
#define __managed__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __builtin_assume(condition)
#define __align__(bytes) __attribute__((aligned(bytes)))
// A block's threads are fibers of one thread of the host, and blocks run one after another.
#define __shared__ thread_local

// The C library declares some of these names, and defines none.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf
#define __fmaf_rn fmaf
#define __fma_rn fma
#define __fsqrt_rn sqrtf
#define __dsqrt_rn sqrt
#define rsqrtf __frsqrt_rn
#define rsqrt kiln_reciprocal_root

inline float __frsqrt_rn(float x) { return 1 / sqrtf(x); }
inline auto kiln_reciprocal_root(auto x) { return 1 / sqrt(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fdividef(float a, float b) { return a / b; }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

inline int __float_as_int(float x) { return kiln::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return kiln::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return kiln::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return kiln::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return kiln::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return kiln::bits_as<double>(x); }
inline int __float2int_rn(float x) { return kiln::gpu::round_to_int(x); }
inline int __float2int_rz(float x) { return __float2int_rn(truncf(x)); }
inline int __float2int_rd(float x) { return __float2int_rn(floorf(x)); }
inline int __float2int_ru(float x) { return __float2int_rn(ceilf(x)); }
inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline float __uint2float_rn(unsigned x) { return static_cast<float>(x); }

inline int __mul24(int a, int b) { return static_cast<int>(long{a << 8 >> 8} * (b << 8 >> 8)); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xFFFFFFU) * (b & 0xFFFFFFU); }
inline int __mulhi(int a, int b) { return static_cast<int>(long{a} * b >> 32); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>(kiln::u64{a} * b >> 32); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __dp4a(int a, int b, int sum) { return kiln::gpu::dot4(a, b, sum); }
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  return kiln::gpu::byte_perm(low, high, selector & 0x7777U);
}
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1U) << (31 - bit);
  return reversed;
}

// A NaN gives way to a number, as in fminf.
template <class A, class B>
constexpr auto min(A a, B b) -> decltype(a + b) {
  return b < a || a != a ? b : a;  // NOLINT(misc-redundant-expression)
}
template <class A, class B>
constexpr auto max(A a, B b) -> decltype(a + b) {
  return a < b || a != a ? b : a;  // NOLINT(misc-redundant-expression)
}

template <class T>
inline T __ldg(const T* address) {
  return *address;
}
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __trap() { kiln::gpu::plain::trap("it called __trap()"); }

// No other thread runs until this one waits.
#define KILN_ATOMIC(name, result)          \
  template <class T, class Given>          \
  inline T name(T* address, Given given) { \
    const T old = *address;                \
    const T value = static_cast<T>(given); \
    *address = (result);                   \
    return old;                            \
  }
KILN_ATOMIC(atomicAdd, old + value)
KILN_ATOMIC(atomicAdd_block, old + value)
KILN_ATOMIC(atomicSub, old - value)
KILN_ATOMIC(atomicExch, value)
KILN_ATOMIC(atomicMin, min(old, value))
KILN_ATOMIC(atomicMax, max(old, value))
KILN_ATOMIC(atomicAnd, (old & value))
KILN_ATOMIC(atomicOr, old | value)
KILN_ATOMIC(atomicXor, old ^ value)
KILN_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
KILN_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef KILN_ATOMIC

template <class T>
inline T atomicCAS(T* address, auto expected, auto value) {
  const T old = *address;
  if (old == static_cast<T>(expected)) *address = static_cast<T>(value);
  return old;
}

#endif
