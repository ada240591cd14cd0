// A GPU binary's entry, built again from its source for the emulator.
#pragma once

#include <memory>
#include <string>

#include "jit/compile/gpu_binary.hpp"
#include "jit/device/emulator/emulator.hpp"

namespace standin {

struct Twin {
  std::string origin;  // #include lines and `using KilnCode = ...;`
  std::shared_ptr<kiln::detail::SharedObject> object;
  kiln::detail::EmulatedKernel kernel;
  bool is_last = false;            // of its variant's stages
  std::size_t argument_bytes = 0;  // the part of the call in which pointers lie
  bool is_plain = false;  // its kernel takes its arguments one by one, and `origin` is all of its text
};

// `entry` is one of the JIT's, or of kiln::launch under nvcc. `image_hash` stands for the text it was built
// from.
Twin make_twin(const kiln::detail::GpuBinary& binary, const std::string& entry,
               const std::string& image_hash);

}  // namespace standin
