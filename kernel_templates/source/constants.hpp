// Lets the loader of a shared object fill the variables that are __constant__ on a GPU.
#pragma once

#if defined(__CUDACC__) || defined(__CUDACC_RTC__) || defined(__HIP__)

#define KILN_EXPORT_CONSTANT(number, name)

#else

#define __constant__

struct KilnConstant {
  void* address;
  unsigned long bytes;
};

#define KILN_EXPORT_CONSTANT(number, name)          \
  extern "C" __attribute__((visibility("default"))) \
  const KilnConstant kiln_constant##number = {&(name), sizeof(name)};

#endif
