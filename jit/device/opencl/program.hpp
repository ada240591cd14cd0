// A program that the driver has built, and its kernels.
#pragma once

#include <span>
#include <string>

#include "jit/device/opencl/context.hpp"
#include "jit/device/program_cache.hpp"

namespace kiln::detail::opencl {

struct ProgramText {
  std::span<const std::byte> bytes;  // SPIR-V, or OpenCL C
  std::string options = {};
};

// The driver compiles only if the cache, which may be empty, has no program for this text and driver. Throws
// bad_variant, with the log.
Owned<_cl_program> build_program(const Context& context, const ProgramText& text, const ProgramCache& cache);

// Throws bad_variant if there is none, or the driver's figures say that it cannot run this stage.
Owned<_cl_kernel> make_kernel(const Context& context, _cl_program* program, const std::string& name,
                              const Stage& stage);

// The part of that check which must be made again once arguments in local memory are set.
void check_local_memory(const Context& context, _cl_kernel* kernel, const std::string& name);

// Queues one stage, whose arguments are set.
void enqueue(const Api& api, Queue& queue, _cl_kernel* kernel, const Stage& stage);

}  // namespace kiln::detail::opencl
