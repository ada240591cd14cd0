// What a CUBIN says about itself. The driver takes an image with no length, so none reaches it unread.
#pragma once

#include "jit/compile/gpu_binary.hpp"
#include "jit/compile/sm.hpp"

namespace kiln::detail {

struct Cubin : GpuBinary {
  Sm target;        // an 'f' target is stored as the plain one
  int toolkit = 0;  // the CUDA release that built it, as the driver counts (13000); 0 if it does not say
};

// Throws bad_variant unless every table, section and symbol lies within the image.
Cubin read_cubin(std::span<const std::byte> image);

}  // namespace kiln::detail
