// CUDA's threads on the emulator. Unlike in kiln's own kernels, a thread may return before a barrier, and a
// part of a warp may shuffle. So every wait is the same barrier of the emulator's, and the last thread to
// reach it decides who goes on.
#pragma once

#include "kernel_templates/gpu/entry.cuh"
#include "kernel_templates/source/vectors.cuh"

inline thread_local uint3 threadIdx;
inline thread_local uint3 blockIdx;
inline thread_local dim3 blockDim;
inline thread_local dim3 gridDim;
inline constexpr int warpSize = 32;

namespace kiln::gpu::plain {

enum class At { work, barrier, warp, end };

struct Thread {
  At at;
  int line;
  u32 mask;   // the lanes that it waits for; with 0, whichever are at the same line
  u32 group;  // those that came
  u64 offered;
  u64 shown;  // what it offered when it last went on
};

struct Block {
  int count;
  int waiting;
  int votes;  // at the last barrier
  Thread threads[1024];
};

inline thread_local Block block;

// Dynamic shared memory, which starts as NaN, and a zone after it that must stay so.
inline constexpr u64 shared_guard_bytes = 1024;
alignas(128) inline u8 shared[(256 << 10) + shared_guard_bytes];

inline void trap(const char* what) { emulated::machine->trap(*emulated::machine, what); }

inline int thread_number() {
  return static_cast<int>(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z));
}

inline void find_thread() {
  const Index3 index = thread_index();
  threadIdx = {index.x, index.y, index.z};
}

inline bool release_lanes(Thread* lanes, int count) {
  u32 released = 0;
  for (int lane = 0; lane < count; ++lane) {
    Thread& self = lanes[lane];
    if (self.at != At::warp) continue;
    u32 alive = 0;
    self.group = 0;
    for (int i = 0; i < count; ++i) {
      const Thread& other = lanes[i];
      if (other.at != At::end) alive |= 1U << i;
      if (other.at == At::warp && other.mask == self.mask && (self.mask != 0 || other.line == self.line))
        self.group |= 1U << i;
    }
    if ((self.mask & alive & ~self.group) == 0) released |= 1U << lane;
  }
  for (int lane = 0; lane < count; ++lane) {
    if ((released >> lane & 1U) == 0) continue;
    lanes[lane].at = At::work;
    lanes[lane].shown = lanes[lane].offered;
  }
  return released != 0;
}

inline void release_threads(Block& all) {
  bool any = false;
  for (int first = 0; first < all.count; first += warpSize)
    any = release_lanes(all.threads + first, least(warpSize, all.count - first)) || any;
  if (any) return;
  const Thread* first = nullptr;
  all.votes = 0;
  for (int i = 0; i < all.count; ++i) {
    const Thread& thread = all.threads[i];
    if (thread.at == At::warp) trap("divergence: lanes wait in a warp for others that wait elsewhere");
    if (thread.at != At::barrier) continue;
    if (first == nullptr) first = &thread;
    if (thread.line != first->line) trap("divergence: threads wait at different __syncthreads()");
    all.votes += static_cast<int>(thread.offered);
  }
  for (int i = 0; i < all.count; ++i) {
    if (first == nullptr || all.threads[i].at == At::barrier) all.threads[i].at = At::work;
  }
}

inline const Thread& wait(At at, int line, u32 mask = 0, u64 offered = 0) {
  Block& all = block;
  Thread& self = all.threads[thread_number()];
  self = {at, line, mask, 0, offered, self.shown};
  while (self.at != At::work) {
    if (++all.waiting == all.count) {
      all.waiting = 0;
      release_threads(all);
    }
    barrier(0);
  }
  find_thread();
  return self;
}

inline int lane() { return thread_number() % warpSize; }

inline u64 shown_by(int other) { return block.threads[thread_number() - lane() + other].shown; }

// A lane that takes no part gives NaN.
template <class T>
inline T shuffle_from(u32 mask, T value, int source) {
  static_assert(sizeof(T) <= 8);
  u64 bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = (wait(At::warp, 0, mask, bits).group >> source & 1U) != 0 ? shown_by(source) : ~u64{0};
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

inline void check_shared(u64 bytes) {
  for (u64 i = 0; i < shared_guard_bytes; ++i) {
    if (shared[bytes + i] != 0xFF) trap("a write past the dynamic shared memory that was asked for");
  }
}

}  // namespace kiln::gpu::plain

namespace kiln::gpu {

// One thread's part of a launch. `shared_bytes` is negative if the kernel declares no extern __shared__.
template <class Kernel>
inline void run_as_cuda(const Kernel& kernel, i64 shared_bytes = -1) {
  plain::find_thread();
  if (plain::block.waiting == 0) {
    blockIdx = {block_index().x, block_index().y, block_index().z};
    blockDim = {block_size().x, block_size().y, block_size().z};
    gridDim = {grid_size().x, grid_size().y, grid_size().z};
    plain::block.count = static_cast<int>(blockDim.x * blockDim.y * blockDim.z);
    if (shared_bytes >= 0) __builtin_memset(plain::shared, 0xFF, shared_bytes + plain::shared_guard_bytes);
  }
  try {
    kernel();
    plain::wait(plain::At::end, 0);
    if (shared_bytes >= 0 && plain::thread_number() == 0) plain::check_shared(shared_bytes);
  } catch (...) {
    plain::block.waiting = 0;
    throw;
  }
}

}  // namespace kiln::gpu

inline int __syncthreads_count(int predicate, int line = __builtin_LINE()) {
  kiln::gpu::plain::wait(kiln::gpu::plain::At::barrier, line, 0, predicate != 0 ? 1 : 0);
  return kiln::gpu::plain::block.votes;
}
inline void __syncthreads(int line = __builtin_LINE()) { __syncthreads_count(0, line); }
inline int __syncthreads_or(int predicate, int line = __builtin_LINE()) {
  return __syncthreads_count(predicate, line) != 0;
}
inline int __syncthreads_and(int predicate, int line = __builtin_LINE()) {
  return __syncthreads_count(predicate == 0, line) == 0;
}

inline void __syncwarp(unsigned mask = ~0U) { kiln::gpu::plain::wait(kiln::gpu::plain::At::warp, 0, mask); }
inline unsigned __activemask(int line = __builtin_LINE()) {
  return kiln::gpu::plain::wait(kiln::gpu::plain::At::warp, line).group;
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const unsigned group = kiln::gpu::plain::wait(kiln::gpu::plain::At::warp, 0, mask, predicate != 0).group;
  unsigned votes = 0;
  for (int lane = 0; lane < warpSize; ++lane) {
    if ((group >> lane & 1U) != 0 && kiln::gpu::plain::shown_by(lane) != 0) votes |= 1U << lane;
  }
  return votes;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate == 0) == 0; }

template <class T>
inline T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return kiln::gpu::plain::shuffle_from(mask, value,
                                        (kiln::gpu::plain::lane() & -width) + (source & (width - 1)));
}
template <class T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const unsigned lane = kiln::gpu::plain::lane();
  return kiln::gpu::plain::shuffle_from(mask, value, lane % width >= delta ? lane - delta : lane);
}
template <class T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const unsigned lane = kiln::gpu::plain::lane();
  return kiln::gpu::plain::shuffle_from(mask, value, delta < width - lane % width ? lane + delta : lane);
}
template <class T>
inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const int lane = kiln::gpu::plain::lane();
  const int other = lane ^ (bits & (warpSize - 1));
  return kiln::gpu::plain::shuffle_from(mask, value, other <= (lane | (width - 1)) ? other : lane);
}
