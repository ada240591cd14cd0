// Exports a CPU variant's stages from a shared object.
//
// A CPU kernel's Code has `using Call`, and `template <int Stage> static void run(const Call&, int thread,
// int threads)`, which must be right for any number of threads. The executor puts a barrier between stages.
// The macros' names differ from a GPU's, since one header may hold kernels for both.
#pragma once

#define KILN_EXPORT_CPU_STAGE(Code, stage)                                                               \
  extern "C" __attribute__((visibility("default"))) void kiln_stage##stage(const void* call, int thread, \
                                                                           int threads) {                \
    Code::run<stage>(*static_cast<const Code::Call*>(call), thread, threads);                            \
  }

// In a section of its own, so that variants with equal code are equal in all the others.
#define KILN_EXPORT_CPU_ORIGIN(text) \
  extern "C" __attribute__((visibility("default"), section(".kiln_origin"))) const char kiln_origin[] = text;
