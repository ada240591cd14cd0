// All that a GPU kernel knows of its platform. CUDA compilers get port/cuda.cuh, hipRTC gets port/hip.cuh,
// clang for OpenCL gets port/spirv.cuh, and a host's compiler gets port/emulated.cuh, which runs on the
// emulator. A port defines, in kiln::gpu:
//
//   KILN_DEVICE                    on device functions
//   KILN_UNROLL, KILN_NO_UNROLL    before loops
//   thread_index(), block_index(), block_size(), grid_size()         each an Index3
//   barrier()                      every thread of the block must reach the same one
//   warp_barrier()                 likewise for a warp; both order shared memory among their threads
//   shuffle(value, lane), shuffle_xor(value, mask)                   32-bit values; all lanes take part
//   static_shared<T, Tag>()        one uninitialized T for each block and each <T, Tag>
//   dynamic_shared()               the stage's shared_bytes, aligned to 16
//   load<T, Access>(address), store(address, value)                  global memory
//   load_shared<T>(address), store_shared(address, value)
//   copy_async(shared, global, wanted)                               starts to copy 16 bytes, if wanted
//   commit_copies()                closes a group of this thread's copies
//   await_copies<Pending>()        waits for all of this thread's groups but the last `Pending`
//   dot4(a, b, sum)                sum plus the products of four signed bytes
//   dot4_unsigned(a, b, sum)       the same, with a's bytes unsigned
//   byte_perm(low, high, selector) byte i is byte (nibble i of selector, below 8) of high:low
//   in_register(constant)          the same value, held in a register of the thread's own
//   kept(address)                  the same address, which the compiler must keep and not work out anew
//   funnel_shift(low, high, bits)  the low word of high:low >> bits % 32
//   multiply_add(a, b, c)          fused where the hardware can
//   fused_multiply_add(a, b, c)    rounded once, on the emulator too
//   round_to_int(value)            to nearest, ties to even
//
// Loads and stores move 1, 2, 4, 8 or 16 bytes, at an address that is a multiple of that size.
#pragma once

#include "kernel_templates/common/types.hpp"

// The compiler of a back end whose warps (AMD's waves) are wider says so.
#if !defined(KILN_WARP_SIZE)
#define KILN_WARP_SIZE 32
#endif

namespace kiln::gpu {

// Of the device that this code is compiled for. A launch plan takes warp_size_at(site) instead.
inline constexpr int warp_size = KILN_WARP_SIZE;
inline constexpr int min_warp_size = 32;
inline constexpr int max_warp_size = 64;
static_assert(warp_size == min_warp_size || warp_size == max_warp_size);

// PoCL makes a block's barrier of each shuffle and warp_barrier(). Where this is set, a warp with nothing to
// do must still reach all of those that the block's other warps reach.
#if defined(__SPIRV__)
inline constexpr bool warps_in_step = true;
#else
inline constexpr bool warps_in_step = false;
#endif

struct Index3 {
  u32 x;
  u32 y;
  u32 z;
};

// What one load of 4, 8 or 16 bytes moves.
template <int Count>
struct alignas(4 * Count) Words {
  u32 at[Count];
};

enum class Access {
  plain,
  read_only,  // nothing writes it during this stage
  streaming,  // read only, and read once: it should not push other data out of the cache
};

template <class T>
concept Movable = sizeof(T) <= 16 && (sizeof(T) & (sizeof(T) - 1)) == 0 && alignof(T) == sizeof(T);

}  // namespace kiln::gpu

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#include "kernel_templates/gpu/port/cuda.cuh"
#elif defined(__SPIRV__)
#include "kernel_templates/gpu/port/spirv.cuh"
#elif defined(__AMDGCN__)
#include "kernel_templates/gpu/port/hip.cuh"
#else
#include "kernel_templates/gpu/port/emulated.cuh"
#endif
