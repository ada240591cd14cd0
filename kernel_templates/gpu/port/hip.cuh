// The port for AMD's GPUs, under hipRTC. Include port.cuh, which describes it. A warp is a wave.
//
// It needs nothing of hipRTC's own header, which takes longer to read than a kernel takes to compile.
#pragma once

#define KILN_DEVICE inline __attribute__((device, always_inline))
#define KILN_UNROLL _Pragma("unroll")
#define KILN_NO_UNROLL _Pragma("unroll 1")

namespace kiln::gpu {

// From AMD's device libraries. It knows where each version of the code object keeps the grid's size.
__attribute__((device, const)) u64 blocks_along(u32 axis) asm("__ockl_get_num_groups");

KILN_DEVICE Index3 thread_index() {
  return {__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
          __builtin_amdgcn_workitem_id_z()};
}

KILN_DEVICE Index3 block_index() {
  return {__builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
          __builtin_amdgcn_workgroup_id_z()};
}

KILN_DEVICE Index3 block_size() {
  return {__builtin_amdgcn_workgroup_size_x(), __builtin_amdgcn_workgroup_size_y(),
          __builtin_amdgcn_workgroup_size_z()};
}

KILN_DEVICE Index3 grid_size() {
  const auto blocks = [](u32 axis) { return static_cast<u32>(blocks_along(axis)); };
  return {blocks(0), blocks(1), blocks(2)};
}

KILN_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A wave's lanes move in step, so this only keeps the compiler from moving accesses across it.
KILN_DEVICE void warp_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class T>
KILN_DEVICE T shuffle(T value, int lane) {
  return bits_as<T>(__builtin_amdgcn_ds_bpermute(4 * (lane & (warp_size - 1)), bits_as<int>(value)));
}

template <class T>
KILN_DEVICE T shuffle_xor(T value, int mask) {
  const u32 low = __builtin_amdgcn_mbcnt_lo(~0U, 0);
  const u32 lane = warp_size == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0U, low);
  return shuffle(value, static_cast<int>(lane) ^ mask);
}

template <class T, class Tag = void>
KILN_DEVICE T& static_shared() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): shared memory is not initialized
  static __attribute__((shared)) T storage;
  return storage;
}

KILN_DEVICE u8* dynamic_shared() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers)
  extern __attribute__((shared)) Words<4> kiln_dynamic_shared[];
  return reinterpret_cast<u8*>(kiln_dynamic_shared);
}

namespace amd {

// What one instruction moves. The compiler would take a struct apart, and not always put it together again.
template <int Bytes>
struct Unit {
  using Type = u32 __attribute__((ext_vector_type(Bytes / 4)));
};

template <>
struct Unit<2> {
  using Type = u16;
};

template <>
struct Unit<1> {
  using Type = u8;
};

template <class T>
using UnitOf = typename Unit<sizeof(T)>::Type;

}  // namespace amd

template <Movable T, Access How = Access::read_only>
KILN_DEVICE T load(const void* address) {
  if constexpr (How == Access::streaming) {
    return bits_as<T>(__builtin_nontemporal_load(static_cast<const amd::UnitOf<T>*>(address)));
  } else {
    return bits_as<T>(*static_cast<const amd::UnitOf<T>*>(address));
  }
}

template <Movable T>
KILN_DEVICE void store(void* address, T value) {
  *static_cast<amd::UnitOf<T>*>(address) = bits_as<amd::UnitOf<T>>(value);
}

template <Movable T>
KILN_DEVICE T load_shared(const void* address) {
  return load<T, Access::plain>(address);
}

template <Movable T>
KILN_DEVICE void store_shared(void* address, T value) {
  store(address, value);
}

KILN_DEVICE void copy_async(void* shared, const void* global, bool wanted) {
  if (wanted) store_shared(shared, load<Words<4>>(global));
}

KILN_DEVICE void commit_copies() {}

template <int Pending>
KILN_DEVICE void await_copies() {}

#if __has_builtin(__builtin_amdgcn_sudot4)

KILN_DEVICE int dot4(u32 a, u32 b, int sum) { return __builtin_amdgcn_sudot4(true, a, true, b, sum, false); }

KILN_DEVICE int dot4_unsigned(u32 a, u32 b, int sum) {
  return __builtin_amdgcn_sudot4(false, a, true, b, sum, false);
}

#else

KILN_DEVICE int dot4(u32 a, u32 b, int sum) {
#if __has_builtin(__builtin_amdgcn_sdot4)
  return __builtin_amdgcn_sdot4(a, b, sum, false);
#else
  KILN_UNROLL for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<i8>(a >> shift) * static_cast<i8>(b >> shift);
  return sum;
#endif
}

// With its top bit flipped, a byte is signed and 128 less. The second term is the same for all rows of a.
KILN_DEVICE int dot4_unsigned(u32 a, u32 b, int sum) {
  return dot4(a ^ 0x80808080U, b, sum) - dot4(0x80808080U, b, 0);
}

#endif

// AMD's selector has a byte where NVIDIA's has a nibble.
KILN_DEVICE u32 byte_perm(u32 low, u32 high, u32 selector) {
  const u32 pairs = (selector & 0xFFU) | (selector & 0xFF00U) << 8;
  return __builtin_amdgcn_perm(high, low, (pairs | pairs << 4) & 0x07070707U);
}

KILN_DEVICE u32 in_register(u32 constant) { return constant; }
KILN_DEVICE const u8* kept(const u8* address) { return address; }

KILN_DEVICE u32 funnel_shift(u32 low, u32 high, u32 bits) {
  return __builtin_amdgcn_alignbit(high, low, bits);
}
KILN_DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
KILN_DEVICE float fused_multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

// The instruction gives 0 for NaN and saturates, but to the compiler a conversion of those is undefined.
KILN_DEVICE int round_to_int(float value) {
  if (__builtin_isnan(value)) return 0;
  return value >= 0x1p31F ? 0x7FFFFFFF : static_cast<int>(__builtin_rintf(most(value, -0x1p31F)));
}

}  // namespace kiln::gpu
