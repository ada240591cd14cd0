// The host's compiler, for source and options that were written for CUDA's.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jit/compile/compiler.hpp"

namespace kiln::detail {

// It leaves out a kernel's own options. Throws as make_host_compiler does.
std::unique_ptr<Compiler> make_emulator_compiler(const std::vector<std::string>& flags);

}  // namespace kiln::detail
