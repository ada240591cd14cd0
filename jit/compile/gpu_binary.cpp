#include "jit/compile/gpu_binary.hpp"

#include "jit/compile/code_object.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/compile/elf.hpp"

namespace kiln::detail {

GpuBinary read_gpu_binary(std::span<const std::byte> image) {
  const elf::File file({reinterpret_cast<const char*>(image.data()), image.size()});
  if (file.header.e_machine == EM_AMDGPU) return read_code_object(image);
  return read_cubin(image);
}

}  // namespace kiln::detail
