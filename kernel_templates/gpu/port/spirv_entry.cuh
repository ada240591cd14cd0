// Exports a variant's stages as OpenCL kernels. Include entry.cuh.
#pragma once

namespace kiln::gpu::spirv {

// OpenCL allows no pointer inside a kernel's argument, so a Call travels as words.
template <class Call>
struct CallWords {
  u64 at[sizeof(Call) / 8];
};

}  // namespace kiln::gpu::spirv

#define KILN_EXPORT_STAGE(Code, stage)                                                                       \
  extern "C" __attribute__((global)) void kiln_stage##stage(kiln::gpu::spirv::CallWords<Code::Call> words) { \
    Code::run<stage>(__builtin_bit_cast(Code::Call, words));                                                 \
  }

// A variable would cost each program a kernel that initializes it.
#define KILN_EXPORT_ORIGIN(text)
