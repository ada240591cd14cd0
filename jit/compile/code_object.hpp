// What an AMD code object (.hsaco) says about itself. HIP takes an image with no length, so none reaches it
// unread.
#pragma once

#include "jit/compile/gpu_binary.hpp"

namespace kiln::detail {

struct CodeObject : GpuBinary {
  std::string target;                                    // "gfx90a"
  std::map<std::string, std::string, std::less<>> code;  // each function's instructions
  std::string unnamed_constants;
};

// Throws bad_variant unless every table, section and symbol lies within the image, and its metadata is whole.
CodeObject read_code_object(std::span<const std::byte> image);

}  // namespace kiln::detail
