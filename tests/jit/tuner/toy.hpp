// Kernel policies for toy_code.hpp, written as a user would, and a fixture with a cache of its own.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "kiln/kiln.hpp"
#include "tests/jit/tuner/toy_code.hpp"
#include "tests/support/files.hpp"

namespace toy {

struct Sound : kiln::KernelPolicy<kiln::MatMulSignature, Tuning, kiln::DeviceKind::cpu> {
  static constexpr std::string_view name = "toy";
  static constexpr kiln::Source source{.header = "toy_code.hpp", .code = "toy::Code"};
  static constexpr auto axes =
      kiln::make_axes(kiln::axis<&Tuning::flaw>(Flaw::none), kiln::axis<&Tuning::delay>(3, 2, 1, 0));

  template <class Quant>
  static constexpr Tuning start(const Site& /*site*/) {
    return {.delay = 3};
  }
  template <class Quant>
  static constexpr kiln::Plan plan(const Tuning& /*tuning*/, const Site& /*site*/) {
    return kiln::Plan{}.then();
  }
  template <class Quant>
  static constexpr std::size_t workspace(const Site& /*site*/) {
    return 256;
  }
};

struct Narrow : Sound {
  static constexpr auto axes =
      kiln::make_axes(kiln::axis<&Tuning::flaw>(Flaw::none), kiln::axis<&Tuning::delay>(3, 2));
};

struct Ends : Sound {
  static constexpr auto axes =
      kiln::make_axes(kiln::axis<&Tuning::flaw>(Flaw::none), kiln::axis<&Tuning::delay>(3, 0));
};

struct Flawed : Sound {
  static constexpr auto axes =
      kiln::make_axes(kiln::axis<&Tuning::flaw>(Flaw::none, Flaw::half_written, Flaw::one_output_off,
                                                Flaw::slightly_off, Flaw::past_the_end, Flaw::dirty_workspace,
                                                Flaw::ignores_stride, Flaw::spoils_x, Flaw::no_compile),
                      kiln::axis<&Tuning::delay>(3));
};

struct Broken : Sound {
  static constexpr auto axes =
      kiln::make_axes(kiln::axis<&Tuning::flaw>(Flaw::no_compile), kiln::axis<&Tuning::delay>(3, 2));
};

using Op = kiln::MatMul<kiln::F32>;
inline constexpr kiln::MatMulProblem problem{.m = 3, .n = 8, .k = 16};

class Fixture : public testing::Test {
 protected:
  Fixture() {
    kiln::test::write_file(header, kiln::test::read_file(KILN_SOURCE_DIR "/tests/jit/tuner/toy_code.hpp"));
    options.log = [this](kiln::LogLevel level, const std::string& message) {
      if (level == kiln::LogLevel::warning) warnings.push_back(message);
    };
  }

  // With a new tuner, as a new process would.
  template <class Kernel = Sound>
  kiln::Result tune(const kiln::MatMulProblem& wanted = problem) {
    kiln::Tuner tuner(options);
    const auto prepared = tuner.prepare<Op, kiln::Kernels<Kernel>>(wanted);
    compiled = tuner.compiled();
    return prepared.results().back();
  }

  static std::string params(const kiln::Result& result) { return kiln::to_string(result.params); }

  kiln::test::TempFolder folder;
  std::string header = folder / "toy_code.hpp";
  // The portable instruction set has no intrinsics header, so it compiles quickest.
#if defined(__x86_64__)
  std::string device = "cpu:x86-64";
#else
  std::string device = "cpu";
#endif
  kiln::Options options{
      .device = device, .cache = folder / "cache", .threads = 1, .include_dirs = {folder.path()}};
  std::vector<std::string> warnings;
  int compiled = 0;
};

}  // namespace toy
