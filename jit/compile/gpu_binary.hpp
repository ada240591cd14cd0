// What a GPU's binary says about itself, whichever vendor's it is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace kiln::detail {

struct KernelFigures {
  std::uint32_t registers = 0;     // per thread
  std::uint32_t stack_bytes = 0;   // per thread: spills and local arrays
  std::uint64_t shared_bytes = 0;  // static, without the part that the driver reserves
  std::uint64_t max_threads = 0;   // from __launch_bounds__; 0 if it has none
  std::vector<std::uint32_t> parameter_bytes;
  std::uint32_t warp_size = 32;
  // AMD's only, which also spills to registers of another kind, with no stack.
  std::uint32_t spilled_registers = 0;
};

struct GpuBinary {
  std::map<std::string, KernelFigures, std::less<>> kernels;
  std::map<std::string, std::string, std::less<>> variables;  // the bytes of those that are initialized
};

// Of a CUBIN or an AMD code object. Throws bad_variant for anything else, or for a damaged one.
GpuBinary read_gpu_binary(std::span<const std::byte> image);

}  // namespace kiln::detail
