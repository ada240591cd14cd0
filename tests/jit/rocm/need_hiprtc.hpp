#pragma once

#include <gtest/gtest.h>

#include "jit/compile/hiprtc_compiler.hpp"

namespace kiln::test {

// Skips, with the reason, on a machine that has no hipRTC.
class WithHiprtc : public testing::Test {
 protected:
  void SetUp() override {
    try {
      detail::make_hiprtc_compiler("gfx90a");
    } catch (const Error& error) {
      if (std::string(error.what()).find("was not found") == std::string::npos) throw;
      GTEST_SKIP() << error.what();
    }
  }
};

}  // namespace kiln::test
