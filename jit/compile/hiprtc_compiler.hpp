// HIP C++ to an AMD code object, with hipRTC.
#pragma once

#include <memory>
#include <string>

#include "jit/compile/compiler.hpp"
#include "jit/compile/library.hpp"

namespace kiln::detail {

// Where ROCm's libraries may be. `stem` is like "libhiprtc", and `chooser` like "KILN_HIPRTC".
LibraryHints rocm_hints(const std::string& stem, const char* chooser);

// Throws unavailable if there is no hipRTC that builds for `target` ("gfx90a").
std::unique_ptr<Compiler> make_hiprtc_compiler(const std::string& target);

}  // namespace kiln::detail
