// One problem of bench/run ops, and the ways to compute it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kiln/tuner.hpp"

namespace kiln::bench::ops {

// Floats that start on a page. Copies share them, so a lambda keeps them alive by capturing one.
class Floats {
 public:
  explicit Floats(std::int64_t count);  // all NaN
  static Floats random(std::int64_t count, std::uint64_t seed, float scale = 1);

  [[nodiscard]] float* data() const { return data_.get(); }
  [[nodiscard]] std::span<float> span() const { return {data(), count_}; }
  [[nodiscard]] std::vector<float> values() const { return {data(), data() + count_}; }

 private:
  std::size_t count_;
  std::shared_ptr<float> data_;
};

struct Entrant {
  std::string name;
  std::function<void()> run;                   // one launch
  std::function<std::vector<float>()> output;  // of the last, in the same order for all
};

struct Lineup {
  Entrant ours;
  std::vector<Entrant> peers;  // the fastest counts
  // The least that a launch must compute, and move to or from memory. 0 where that sets no limit.
  double flops = 0;
  double bytes = 0;
};

struct Case {
  std::string group;  // "matmul small": the name's first words, and a line of the summary
  std::string shape;  // "m=16 n=16 k=16"
  // The tuner's limits().compute_units is the number of threads, which OpenMP is already set to.
  std::function<Lineup(Tuner&)> enter;
  // Each is a case of its own. With none, the default variant's result is checked and nothing is timed.
  std::vector<int> threads = {1, 2};
};

using Cases = std::vector<Case>;

// The kernel and parameters that won, as an Entrant's name.
std::string winner_of(const AnyPrepared& prepared);

Cases matmul_cases();
Cases convolution_cases();
Cases attention_cases();
Cases bulk_cases();

}  // namespace kiln::bench::ops
