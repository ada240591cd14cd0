// Lets a program watch what emulated threads do. Only code built with -DKILN_TRACE reports anything, to the
// Tracer that it exports as `kiln_tracer`.
#pragma once

#include "kernel_templates/common/types.hpp"

namespace kiln::gpu {

struct Machine;

enum class Route {
  cached,    // global, through the multiprocessor's cache
  uncached,  // global, past it
  shared,
};

// One thread's part in a load, a copy, or a store to shared memory.
struct Touch {
  const void* site;  // where in the code
  Route route;
  const void* address;
  int bytes;  // 0 if the thread sits this one out
};

struct Tracer {
  void (*touch)(void* context, const Machine& machine, const Touch& touch);
  void* context;
  u64 dots;
  u64 multiply_adds;
  u64 barriers;
};

}  // namespace kiln::gpu

#if defined(KILN_TRACE)

extern "C" {
// Weak, because all the libraries of a process would share one that is inline.
__attribute__((visibility("default"), weak)) kiln::gpu::Tracer kiln_tracer = {};
}

namespace kiln::gpu::emulated {

// All device functions are inlined, so the return address tells one access of a kernel from another.
__attribute__((noinline)) inline void report(const Machine& machine, Route route, const void* address,
                                             int bytes) {
  kiln_tracer.touch(kiln_tracer.context, machine, {__builtin_return_address(0), route, address, bytes});
}

}  // namespace kiln::gpu::emulated

#define KILN_DEVICE KILN_INLINE
#define KILN_TOUCH(route, address, bytes) emulated::report(*emulated::machine, route, address, bytes)
#define KILN_COUNT(counter) ++kiln_tracer.counter

#else

#define KILN_DEVICE inline
#define KILN_TOUCH(route, address, bytes) static_cast<void>(0)
#define KILN_COUNT(counter) static_cast<void>(0)

#endif
