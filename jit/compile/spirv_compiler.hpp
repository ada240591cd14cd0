// Compiles the GPU templates to SPIR-V for OpenCL: clang makes LLVM bitcode, and llvm-spirv translates it.
#pragma once

#include <memory>
#include <string>

#include "jit/compile/compiler.hpp"

namespace kiln::detail {

// The folder where tools/setup has put PoCL and these compilers; empty if it has not.
std::string fetched_opencl();

// The two programs, of one LLVM release, are looked for in the folder $KILN_LLVM if that is set; else where
// tools/setup puts them, then on the PATH. This starts neither.
bool has_spirv_compiler();
// Throws unavailable if they are missing.
std::unique_ptr<Compiler> make_spirv_compiler();

}  // namespace kiln::detail
