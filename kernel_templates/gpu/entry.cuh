// Exports a GPU variant's stages: from a CUBIN, an AMD code object, SPIR-V, or a shared object for the
// emulator.
//
// A GPU kernel's Code has `using Call`, `static constexpr int stages`, `template <int Stage> static constexpr
// int threads` (of one block) and `template <int Stage> static KILN_DEVICE void run(const Call&)`. It may
// also have `template <int Stage> static constexpr int resident`: the compiler then takes as many registers
// as still let that many blocks share a multiprocessor. With 0 it chooses for itself.
#pragma once

#include "kernel_templates/gpu/port.cuh"

namespace kiln::gpu {

// Blocks on one multiprocessor, as far as registers go. Each quarter of it holds whole warps.
KILN_INLINE constexpr int blocks_that_fit(int threads, int registers, int warp = warp_size) {
  return most(512 / static_cast<int>(round_up(most(registers, 64), 8)) * 4 * warp / threads, 1);
}

// As plain members, since nvcc takes no variable template in the launch bounds of a template.
template <class Code, int Stage>
struct LaunchBounds {
  static constexpr int threads = Code::template threads<Stage>;
  static constexpr int resident = 0;
};

template <class Code, int Stage>
  requires requires { Code::template resident<Stage>; }
struct LaunchBounds<Code, Stage> {
  static constexpr int threads = Code::template threads<Stage>;
  static constexpr int resident = Code::template resident<Stage>;
};

}  // namespace kiln::gpu

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)

#define KILN_LAUNCH_BOUNDS(Code, stage)                              \
  __launch_bounds__((kiln::gpu::LaunchBounds<Code, stage>::threads), \
                    (kiln::gpu::LaunchBounds<Code, stage>::resident))

#define KILN_EXPORT_STAGE(Code, stage)                                                                  \
  extern "C" __global__ void KILN_LAUNCH_BOUNDS(Code, stage) kiln_stage##stage(const Code::Call call) { \
    Code::run<stage>(call);                                                                             \
  }

#define KILN_EXPORT_ORIGIN(text) extern "C" __device__ const char kiln_origin[] = text;

#elif defined(__SPIRV__)

#include "kernel_templates/gpu/port/spirv_entry.cuh"

#elif defined(__AMDGCN__)

// `resident` is left out. AMD's compiler fills a unit as far as it can, and would spill to fill it further.
#define KILN_LAUNCH_BOUNDS(Code, stage) __attribute__((amdgpu_flat_work_group_size(1, Code::threads<stage>)))

#define KILN_EXPORT_STAGE(Code, stage)                             \
  extern "C" __attribute__((global)) KILN_LAUNCH_BOUNDS(           \
      Code, stage) void kiln_stage##stage(const Code::Call call) { \
    Code::run<stage>(call);                                        \
  }

#define KILN_EXPORT_ORIGIN(text) extern "C" __attribute__((device, used)) const char kiln_origin[] = text;

#else

namespace kiln::gpu {

// What the symbol of an emulated stage holds.
struct EmulatedStage {
  int version;  // Machine::version
  int max_threads;
  int warp_size;
  u64 call_bytes;
  void (*run)(Machine& machine, const void* call);  // one thread
};

template <class Code, int Stage>
constexpr EmulatedStage emulated_stage() {
  return {Machine::version, Code::template threads<Stage>, warp_size, sizeof(typename Code::Call),
          [](Machine& machine, const void* call) {
            emulated::machine = &machine;
            Code::template run<Stage>(*static_cast<const typename Code::Call*>(call));
          }};
}

}  // namespace kiln::gpu

#define KILN_EXPORT_STAGE(Code, stage)                                                                 \
  extern "C" __attribute__((visibility("default"))) const kiln::gpu::EmulatedStage kiln_stage##stage = \
      kiln::gpu::emulated_stage<Code, stage>();

#define KILN_EXPORT_ORIGIN(text) \
  extern "C" __attribute__((visibility("default"))) const char kiln_origin[] = text;

#endif
