// One half of a back end: turns one self-contained source text into one binary.
//
// The text defines the extern "C" entries kiln_stage0, kiln_stage1, ... and the string kiln_origin, through
// the macros of kernel_templates/cpu/entry.hpp or gpu/entry.cuh. kiln_origin is C++ source: the variant's
// #include lines and `using KilnCode = ...;`. So a binary says what it is.
#pragma once

#include <string>

#include "kiln/workload.hpp"

namespace kiln::detail {

struct Directions;  // jit/compile/directions.hpp

class Compiler {
 public:
  Compiler() = default;
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  virtual ~Compiler() = default;

  // The compiler's exact build, the target and every option: all that, with the text, decides the binary.
  [[nodiscard]] virtual std::string identity() const = 0;

  // Safe from many threads. Throws bad_variant, with the log, if the text is at fault or takes too long, and
  // another kind if the compiler or the machine is. Never returns an empty binary.
  virtual Bytes compile(const std::string& source) = 0;
  // The same, for a kernel with options of its own, or a plain one. Unless it is overridden, it throws
  // invalid_input.
  virtual Bytes compile_as(const std::string& source, const Directions& directions);

  // Does now what would pay over many compiles.
  virtual void warm_up() {}
  // How many variants of one kernel are worth compiling in one run (see batch.hpp).
  [[nodiscard]] virtual int best_batch() const { return 1; }
};

}  // namespace kiln::detail
