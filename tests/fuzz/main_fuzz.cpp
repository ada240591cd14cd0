#include <cstddef>
#include <cstdint>

#include "tests/fuzz/fuzz.hpp"

#ifndef KILN_FUZZ_TARGET
#define KILN_FUZZ_TARGET gguf
#endif

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  kiln::fuzz::KILN_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
