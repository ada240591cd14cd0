// The port for clang's SPIR-V target, whose code runs on OpenCL devices. Include port.cuh, which describes
// it. A block is a work-group, and a warp is a sub-group whose size the loader fixes.
#pragma once

#define KILN_DEVICE __attribute__((device, always_inline)) inline
#define KILN_UNROLL _Pragma("unroll")
#define KILN_NO_UNROLL _Pragma("unroll 1")

// The translator from LLVM to SPIR-V turns calls to these names into instructions.
#define KILN_PURE_INSTRUCTION __attribute__((device, const))
#define KILN_JOINT_INSTRUCTION __attribute__((device, convergent))
KILN_PURE_INSTRUCTION unsigned long __spirv_BuiltInLocalInvocationId(int axis);
KILN_PURE_INSTRUCTION unsigned long __spirv_BuiltInWorkgroupId(int axis);
KILN_PURE_INSTRUCTION unsigned long __spirv_BuiltInWorkgroupSize(int axis);
KILN_PURE_INSTRUCTION unsigned long __spirv_BuiltInNumWorkgroups(int axis);
KILN_JOINT_INSTRUCTION void __spirv_ControlBarrier(int execution_scope, int memory_scope, int semantics);
KILN_JOINT_INSTRUCTION unsigned __spirv_GroupNonUniformShuffle(int scope, unsigned value, unsigned lane);
KILN_JOINT_INSTRUCTION unsigned __spirv_GroupNonUniformShuffleXor(int scope, unsigned value, unsigned mask);
#undef KILN_PURE_INSTRUCTION
#undef KILN_JOINT_INSTRUCTION

namespace kiln::gpu {

namespace spirv {

inline constexpr int work_group = 2;
inline constexpr int sub_group = 3;
// Sequentially consistent, for work-group and cross-work-group memory, as OpenCL C's barriers are.
inline constexpr int all_memory = 0x310;

// SPIR-V has no array whose length a launch gives, so the loader replaces this length by the plan's.
inline constexpr u32 length_to_replace = 0x4B494C;

template <class Read>
KILN_DEVICE Index3 along_axes(Read read) {
  return {static_cast<u32>(read(0)), static_cast<u32>(read(1)), static_cast<u32>(read(2))};
}

// What moves `Bytes` at once.
template <int Bytes>
struct Carrier {
  using Type = u32 __attribute__((ext_vector_type(Bytes / 4), may_alias));
};
template <>
struct Carrier<4> {
  using Type = u32;
};
template <>
struct Carrier<2> {
  using Type = u16;
};
template <>
struct Carrier<1> {
  using Type = u8;
};

template <class T>
using CarrierOf = typename Carrier<sizeof(T)>::Type;

// Intel's GPUs read a vector's bytes in place, where shifts would take instructions and registers.
template <class Byte>
KILN_DEVICE int dot_of_bytes(u32 a, u32 b, int sum) {
  using Left = Byte __attribute__((ext_vector_type(4)));
  using Right = i8 __attribute__((ext_vector_type(4)));
  const auto left = __builtin_bit_cast(Left, a);
  const auto right = __builtin_bit_cast(Right, b);
  KILN_UNROLL for (int i = 0; i < 4; ++i)
    sum += left[i] * right[i];
  return sum;
}

}  // namespace spirv

KILN_DEVICE Index3 thread_index() { return spirv::along_axes(__spirv_BuiltInLocalInvocationId); }
KILN_DEVICE Index3 block_index() { return spirv::along_axes(__spirv_BuiltInWorkgroupId); }
KILN_DEVICE Index3 block_size() { return spirv::along_axes(__spirv_BuiltInWorkgroupSize); }
KILN_DEVICE Index3 grid_size() { return spirv::along_axes(__spirv_BuiltInNumWorkgroups); }

KILN_DEVICE void barrier() {
  __spirv_ControlBarrier(spirv::work_group, spirv::work_group, spirv::all_memory);
}
KILN_DEVICE void warp_barrier() {
  __spirv_ControlBarrier(spirv::sub_group, spirv::sub_group, spirv::all_memory);
}

template <class T>
KILN_DEVICE T shuffle(T value, int lane) {
  return bits_as<T>(
      __spirv_GroupNonUniformShuffle(spirv::sub_group, bits_as<u32>(value), lane & (warp_size - 1)));
}

template <class T>
KILN_DEVICE T shuffle_xor(T value, int mask) {
  return bits_as<T>(__spirv_GroupNonUniformShuffleXor(spirv::sub_group, bits_as<u32>(value), mask));
}

// These two are static, since PoCL gives all work-groups one copy of a variable that has linkage.
template <class T, class Tag = void>
static KILN_DEVICE T& static_shared() {
  __attribute__((shared)) T storage;
  return storage;
}

static KILN_DEVICE u8* dynamic_shared() {
  __attribute__((shared, aligned(16))) u8 storage[spirv::length_to_replace];
  return storage;
}

template <Movable T, Access How = Access::read_only>
KILN_DEVICE T load(const void* address) {
  if constexpr (How == Access::plain) return bits_as<T>(*static_cast<const spirv::CarrierOf<T>*>(address));
  // An address from a Call's words could be of any memory, which a driver would test at each load.
  using Global = const __attribute__((address_space(1))) spirv::CarrierOf<T>;
  return bits_as<T>(spirv::CarrierOf<T>{*(Global*)address});
}

template <Movable T>
KILN_DEVICE void store(void* address, T value) {
  *static_cast<spirv::CarrierOf<T>*>(address) = bits_as<spirv::CarrierOf<T>>(value);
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

KILN_DEVICE int dot4(u32 a, u32 b, int sum) { return spirv::dot_of_bytes<i8>(a, b, sum); }
KILN_DEVICE int dot4_unsigned(u32 a, u32 b, int sum) { return spirv::dot_of_bytes<u8>(a, b, sum); }

KILN_DEVICE u32 byte_perm(u32 low, u32 high, u32 selector) {
  u32 bytes = 0;
  KILN_UNROLL for (int i = 0; i < 4; ++i) {
    const u32 pick = selector >> (4 * i);
    bytes |= (((pick & 4U) != 0 ? high : low) >> (pick % 4 * 8) & 255U) << (8 * i);
  }
  return bytes;
}

KILN_DEVICE u32 in_register(u32 constant) { return constant; }
KILN_DEVICE const u8* kept(const u8* address) { return address; }

KILN_DEVICE u32 funnel_shift(u32 low, u32 high, u32 bits) {
  return static_cast<u32>((static_cast<u64>(high) << 32 | low) >> (bits % 32));
}

KILN_DEVICE float multiply_add(float a, float b, float c) { return a * b + c; }
KILN_DEVICE float fused_multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

// SPIR-V has this conversion, but Intel's driver for CPUs lacks it for sub-groups of 32.
KILN_DEVICE int round_to_int(float value) {
  if (value != value) return 0;
  return value >= 0x1p31F ? 0x7FFFFFFF : static_cast<int>(__builtin_rintf(most(value, -0x1p31F)));
}

}  // namespace kiln::gpu
