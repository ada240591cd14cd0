// The text of a plain kernel: a user's own function, with macros for parameters and its arguments one by one.
#pragma once

#include <string>
#include <vector>

#include "jit/device/linkage.hpp"
#include "kiln/language.hpp"

namespace kiln::detail {

struct PlainKernel {
  Language language = Language::cuda;
  std::string name;
  std::string file;
  std::string text;  // if empty, the file is read
  std::vector<Passed> arguments;
  std::size_t least_arguments = 0;  // that the kernel must take
  std::size_t call_bytes = 0;
};

// In a variant's code, it ends the macros and starts what follows the kernel's own source.
inline constexpr const char* generated_mark = "\n#line 1 \"the generated code\"\n";

// `users` is the kernel's own source, flattened. For CUDA and C the text ends by naming the function as
// KILN_KERNEL, and a type that calls it as KilnArguments.
std::string plain_source(const Family& family, const Point& point, const Stage& stage,
                         const std::string& users);

// A plain kernel's CUDA text, as a host compiler builds it for the emulator.
std::string emulated_source(const std::string& text);

}  // namespace kiln::detail
