// The port for host compilers, whose code runs on the emulator. Include port.cuh, which describes it.
#pragma once

#include "kernel_templates/gpu/port/trace.cuh"

#define KILN_UNROLL
#define KILN_NO_UNROLL

namespace kiln::gpu {

// The emulator, as one launch's device code sees it. Its functions may switch to another emulated thread, and
// `line` tells it whether threads wait at the same place.
struct Machine {
  static constexpr int version = 2;  // raise it with any change to this struct or EmulatedStage

  Index3 thread;  // the one that is running
  Index3 block;
  Index3 block_size;
  Index3 grid_size;
  int lane;
  u8* dynamic_shared;

  void (*barrier)(Machine&, int line);
  // Waits for the warp, and returns every lane's value. They last until this thread waits again.
  const u32* (*exchange)(Machine&, u32 value, int line);
  void* (*static_shared)(Machine&, const void* key, u64 bytes, u64 alignment);
  // The destination holds NaN until the copy is awaited.
  void (*copy_async)(Machine&, void* shared, Words<4> bytes);
  void (*commit_copies)(Machine&);
  void (*await_copies)(Machine&, int pending);
  void (*trap)(Machine&, const char* what);  // does not return
};

namespace emulated {

inline thread_local Machine* machine = nullptr;

template <class T>
inline void check_alignment(const void* address) {
  if (reinterpret_cast<u64>(address) % sizeof(T) != 0) machine->trap(*machine, "a misaligned load or store");
}

template <class T>
inline T read(const void* address) {
  check_alignment<T>(address);
  T value;
  __builtin_memcpy(&value, address, sizeof value);
  return value;
}

}  // namespace emulated

inline Index3 thread_index() { return emulated::machine->thread; }
inline Index3 block_index() { return emulated::machine->block; }
inline Index3 block_size() { return emulated::machine->block_size; }
inline Index3 grid_size() { return emulated::machine->grid_size; }

inline void barrier(int line = __builtin_LINE()) {
  KILN_COUNT(barriers);
  emulated::machine->barrier(*emulated::machine, line);
}

inline void warp_barrier(int line = __builtin_LINE()) {
  emulated::machine->exchange(*emulated::machine, 0, line);
}

template <class T>
inline T shuffle(T value, int lane, int line = __builtin_LINE()) {
  Machine& machine = *emulated::machine;
  return bits_as<T>(machine.exchange(machine, bits_as<u32>(value), line)[lane & (warp_size - 1)]);
}

template <class T>
inline T shuffle_xor(T value, int mask, int line = __builtin_LINE()) {
  return shuffle(value, emulated::machine->lane ^ mask, line);
}

template <class T, class Tag = void>
inline T& static_shared() {
  static char key;
  return *static_cast<T*>(emulated::machine->static_shared(*emulated::machine, &key, sizeof(T), alignof(T)));
}

inline u8* dynamic_shared() { return emulated::machine->dynamic_shared; }

template <Movable T, Access How = Access::read_only>
KILN_DEVICE T load(const void* address) {
  KILN_TOUCH(How == Access::streaming ? Route::uncached : Route::cached, address, sizeof(T));
  return emulated::read<T>(address);
}

template <Movable T>
inline void store(void* address, T value) {
  emulated::check_alignment<T>(address);
  __builtin_memcpy(address, &value, sizeof value);
}

template <Movable T>
KILN_DEVICE T load_shared(const void* address) {
  KILN_TOUCH(Route::shared, address, sizeof(T));
  return emulated::read<T>(address);
}

template <Movable T>
KILN_DEVICE void store_shared(void* address, T value) {
  KILN_TOUCH(Route::shared, address, sizeof(T));
  store(address, value);
}

KILN_DEVICE void copy_async(void* shared, const void* global, bool wanted) {
  KILN_TOUCH(Route::uncached, global, wanted ? 16 : 0);
  KILN_TOUCH(Route::shared, shared, wanted ? 16 : 0);
  if (!wanted) return;
  store(shared, Words<4>{{~0U, ~0U, ~0U, ~0U}});
  emulated::machine->copy_async(*emulated::machine, shared, emulated::read<Words<4>>(global));
}

inline void commit_copies() { emulated::machine->commit_copies(*emulated::machine); }

template <int Pending>
inline void await_copies() {
  emulated::machine->await_copies(*emulated::machine, Pending);
}

inline int dot4(u32 a, u32 b, int sum) {
  KILN_COUNT(dots);
  const auto product = [&](int shift) { return static_cast<i8>(a >> shift) * static_cast<i8>(b >> shift); };
  return sum + product(0) + product(8) + product(16) + product(24);
}

inline int dot4_unsigned(u32 a, u32 b, int sum) {
  KILN_COUNT(dots);
  const auto product = [&](int shift) { return static_cast<u8>(a >> shift) * static_cast<i8>(b >> shift); };
  return sum + product(0) + product(8) + product(16) + product(24);
}

inline u32 byte_perm(u32 low, u32 high, u32 selector) {
  // GPUs differ in what a nibble's top bit does.
  if ((selector & 0x8888U) != 0) emulated::machine->trap(*emulated::machine, "a byte_perm selector above 7");
  const u64 bytes = static_cast<u64>(high) << 32 | low;
  const auto pick = [&](int i) -> u32 { return static_cast<u8>(bytes >> ((selector >> (4 * i) & 7U) * 8)); };
  return pick(0) | pick(1) << 8 | pick(2) << 16 | pick(3) << 24;
}

inline u32 in_register(u32 constant) { return constant; }
inline const u8* kept(const u8* address) { return address; }

inline u32 funnel_shift(u32 low, u32 high, u32 bits) {
  return static_cast<u32>((static_cast<u64>(high) << 32 | low) >> (bits % 32));
}

inline float multiply_add(float a, float b, float c) {
  KILN_COUNT(multiply_adds);
  return a * b + c;
}

inline float fused_multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

// As on a GPU, NaN gives 0 and large values saturate.
inline int round_to_int(float value) {
  if (__builtin_isnan(value) != 0) return 0;
  const double limited = least(most(static_cast<double>(value), -0x1p31), 0x1p31 - 1);
  return static_cast<int>(__builtin_rint(limited));
}

}  // namespace kiln::gpu
