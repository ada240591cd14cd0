// What the manual's C++ blocks take for granted: a tuner, a stream and some data.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <cstring>
#include <kiln/kiln.hpp>
#include <numeric>
#include <vector>

#include "tests/support/files.hpp"

namespace manual {

// Off, a tuner runs the variants that are built into the library, which costs no compiler run.
inline bool may_compile = false;

// Within `manual`, kiln::Tuner is one that the tests can afford: the CPU's, with one trial.
namespace kiln {
using namespace ::kiln;

struct Tuner : ::kiln::Tuner {
  explicit Tuner(Options options = {}) : ::kiln::Tuner(hurried(std::move(options))) {}

  static Options hurried(Options options) {
    options.device = "cpu";
    options.threads = 1;
    options.trials = options.own_strategy ? 2 : 1;
    options.compile = options.compile && may_compile;
    return options;
  }
};
}  // namespace kiln

class Floats : public std::vector<float> {
 public:
  using vector::vector;
  operator void*() { return data(); }
  operator const float*() { return data(); }
};

// Weights whose blocks are all the same, so that a row of ones gives every output the same sum.
template <class Quant>
class Weights {
 public:
  Weights(std::size_t n, std::size_t k) {
    typename Quant::Block block;
    std::memset(&block, 0x33, sizeof block);
    std::array<float, Quant::weights> decoded = {};
    kiln::decode_block<Quant>(&block, decoded.data());
    const auto row_blocks = k / decoded.size();
    row_sum = std::accumulate(decoded.begin(), decoded.end(), 0.0F) * row_blocks;
    blocks_.assign(n * k / decoded.size(), block);
  }

  operator const void*() const { return blocks_.data(); }

  float row_sum = 0;

 private:
  std::vector<typename Quant::Block> blocks_;
};

inline void expect_all(const Floats& values, float expected) {
  const auto [least, most] = std::ranges::minmax(values);
  EXPECT_NEAR(least, expected, 2e-3 * std::abs(expected));
  EXPECT_NEAR(most, expected, 2e-3 * std::abs(expected));
}

// Each test runs in an empty folder, with a cache of its own.
class Snippets : public testing::Test {
 protected:
  Snippets() {
    may_compile = false;
    std::filesystem::current_path(folder.path());
  }
  ~Snippets() override {
    std::error_code ignored;
    std::filesystem::current_path(before, ignored);
  }

  std::filesystem::path before = std::filesystem::current_path();
  kiln::test::TempFolder folder;
  std::string cache = folder / "cache";
  kiln::test::ScopedVariable variable{"KILN_CACHE", cache};
  kiln::Stream stream = nullptr;
};

}  // namespace manual
