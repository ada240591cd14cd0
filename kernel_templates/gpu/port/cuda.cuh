// The port for NVRTC and nvcc. Include port.cuh, which describes it.
#pragma once

#define KILN_DEVICE __device__ __forceinline__
#define KILN_UNROLL _Pragma("unroll")
#define KILN_NO_UNROLL _Pragma("unroll 1")

namespace kiln::gpu {

inline constexpr u32 all_lanes = 0xFFFFFFFFU;

KILN_DEVICE Index3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
KILN_DEVICE Index3 block_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
KILN_DEVICE Index3 block_size() { return {blockDim.x, blockDim.y, blockDim.z}; }
KILN_DEVICE Index3 grid_size() { return {gridDim.x, gridDim.y, gridDim.z}; }

KILN_DEVICE void barrier() { __syncthreads(); }
KILN_DEVICE void warp_barrier() { __syncwarp(); }

template <class T>
KILN_DEVICE T shuffle(T value, int lane) {
  return bits_as<T>(__shfl_sync(all_lanes, bits_as<u32>(value), lane));
}

template <class T>
KILN_DEVICE T shuffle_xor(T value, int mask) {
  return bits_as<T>(__shfl_xor_sync(all_lanes, bits_as<u32>(value), mask));
}

template <class T, class Tag = void>
KILN_DEVICE T& static_shared() {
  __shared__ T storage;
  return storage;
}

KILN_DEVICE u8* dynamic_shared() {
  extern __shared__ Words<4> kiln_dynamic_shared[];
  return reinterpret_cast<u8*>(kiln_dynamic_shared);
}

// An instruction's qualifiers must be part of one string literal.
#define KILN_RETURN_LOAD(instruction)                                                                  \
  if constexpr (sizeof(T) == 16) {                                                                     \
    Words<4> v;                                                                                        \
    asm volatile(instruction ".v4.u32 {%0, %1, %2, %3}, [%4];"                                         \
                 : "=r"(v.at[0]), "=r"(v.at[1]), "=r"(v.at[2]), "=r"(v.at[3])                          \
                 : "l"(address));                                                                      \
    return bits_as<T>(v);                                                                              \
  } else if constexpr (sizeof(T) == 8) {                                                               \
    Words<2> v;                                                                                        \
    asm volatile(instruction ".v2.u32 {%0, %1}, [%2];" : "=r"(v.at[0]), "=r"(v.at[1]) : "l"(address)); \
    return bits_as<T>(v);                                                                              \
  } else if constexpr (sizeof(T) == 4) {                                                               \
    u32 v;                                                                                             \
    asm volatile(instruction ".u32 %0, [%1];" : "=r"(v) : "l"(address));                               \
    return bits_as<T>(v);                                                                              \
  } else if constexpr (sizeof(T) == 2) {                                                               \
    u16 v;                                                                                             \
    asm volatile(instruction ".u16 %0, [%1];" : "=h"(v) : "l"(address));                               \
    return bits_as<T>(v);                                                                              \
  } else {                                                                                             \
    u32 v;                                                                                             \
    asm volatile(instruction ".u8 %0, [%1];" : "=r"(v) : "l"(address));                                \
    return bits_as<T>(static_cast<u8>(v));                                                             \
  }

template <Movable T, Access How = Access::read_only>
KILN_DEVICE T load(const void* address) {
  if constexpr (How == Access::plain) {
    return *static_cast<const T*>(address);
  } else if constexpr (How == Access::read_only) {
    KILN_RETURN_LOAD("ld.global.nc")
  } else {
    KILN_RETURN_LOAD("ld.global.nc.L1::no_allocate")
  }
}

#undef KILN_RETURN_LOAD

template <Movable T>
KILN_DEVICE void store(void* address, T value) {
  *static_cast<T*>(address) = value;
}

template <Movable T>
KILN_DEVICE T load_shared(const void* address) {
  return *static_cast<const T*>(address);
}

template <Movable T>
KILN_DEVICE void store_shared(void* address, T value) {
  *static_cast<T*>(address) = value;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800

KILN_DEVICE void copy_async(void* shared, const void* global, bool wanted) {
  const auto to = static_cast<u32>(__cvta_generic_to_shared(shared));
  // Behind an `if`, the compiler would work out both addresses anew for each copy.
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16; }"
               :
               : "r"(to), "l"(global), "r"(static_cast<u32>(wanted))
               : "memory");
}

KILN_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" : : : "memory"); }

template <int Pending>
KILN_DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
}

#else

KILN_DEVICE void copy_async(void* shared, const void* global, bool wanted) {
  if (wanted) store_shared(shared, load<Words<4>, Access::streaming>(global));
}

KILN_DEVICE void commit_copies() {}

template <int Pending>
KILN_DEVICE void await_copies() {}

#endif

KILN_DEVICE int dot4(u32 a, u32 b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

KILN_DEVICE int dot4_unsigned(u32 a, u32 b, int sum) {
  asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

// __byte_perm would mask the selector first, which costs an instruction.
KILN_DEVICE u32 byte_perm(u32 low, u32 high, u32 selector) {
  u32 bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selector));
  return bytes;
}

// The compiler would build a constant again for each instruction that already has another. It does not know
// that no lane is below itself, and it keeps the result of a bit reversal, which is slow.
KILN_DEVICE u32 in_register(u32 constant) {
  u32 value;
  asm("{ .reg .u32 own, below; mov.u32 own, %%lanemask_eq; mov.u32 below, %%lanemask_lt;"
      " and.b32 own, own, below; xor.b32 own, own, %1; brev.b32 %0, own; }"
      : "=r"(value)
      : "r"(__brev(constant)));
  return value;
}

KILN_DEVICE const u8* kept(const u8* address) {
  asm volatile("" : "+l"(address));
  return address;
}

KILN_DEVICE u32 funnel_shift(u32 low, u32 high, u32 bits) { return __funnelshift_r(low, high, bits); }
KILN_DEVICE float multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }
KILN_DEVICE float fused_multiply_add(float a, float b, float c) { return __fmaf_rn(a, b, c); }
KILN_DEVICE int round_to_int(float value) { return __float2int_rn(value); }

}  // namespace kiln::gpu
