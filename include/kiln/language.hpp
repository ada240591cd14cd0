// What an existing kernel is written in.
#pragma once

namespace kiln {

enum class Language {
  cuda,    // runs on cuda:N and the emulator
  c,       // a C or C++ function, built as C++; runs on the cpu
  opencl,  // OpenCL C
};

}  // namespace kiln
