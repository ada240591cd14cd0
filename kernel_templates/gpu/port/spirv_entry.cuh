// Exports a variant's stages as OpenCL kernels. Include entry.cuh.
#pragma once

namespace kiln::gpu::spirv {

// OpenCL allows no pointer inside a kernel's argument, so a Call travels as words.
template <class Call>
struct CallWords {
  u64 at[sizeof(Call) / 8];
};

// PoCL 7.1 has two ways to run a work-group on one thread, and the usual one gives wrong results where a
// barrier lies behind a branch. It takes the other for a kernel with a loop like this: one with a barrier and
// two exits. No workspace is so large that the loop runs.
KILN_DEVICE void steer_pocl(u64 workspace_bytes) {
  if (workspace_bytes >> 63 == 0) return;
  KILN_NO_UNROLL for (u64 left = workspace_bytes;; left /= 2) {
    barrier();
    if (left % 3 == 0) return;
    barrier();
    if (left % 5 == 0) return;
  }
}

template <class Code, int Stage>
KILN_DEVICE void run_stage(const CallWords<typename Code::Call>& words) {
  const auto call = __builtin_bit_cast(typename Code::Call, words);
  steer_pocl(call.workspace.bytes);
  Code::template run<Stage>(call);
}

}  // namespace kiln::gpu::spirv

#define KILN_EXPORT_STAGE(Code, stage)                                                                       \
  extern "C" __attribute__((global)) void kiln_stage##stage(kiln::gpu::spirv::CallWords<Code::Call> words) { \
    kiln::gpu::spirv::run_stage<Code, stage>(words);                                                         \
  }

// A variable would cost each program a kernel that initializes it.
#define KILN_EXPORT_ORIGIN(text)
