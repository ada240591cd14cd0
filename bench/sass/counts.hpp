// kiln's side of the counts.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "bench/sass/subjects.hpp"
#include "jit/cache/store.hpp"

namespace kiln::bench {

// Registers and the loop are those of the stage that reads the most of the weights, or of the largest arrays.
struct Counts {
  int registers = 0;
  int spill_bytes = 0;  // of any stage
  // Empty if those are not read through the port.
  std::optional<int> load_bits;
  std::optional<double> sector_ratio;
  // Empty if main_loop() finds none, or under another Bound.
  std::optional<double> weights_per_trip;
  std::optional<double> instructions_per_weight;
  std::optional<double> instructions_per_product;
  double bank_conflicts = 0;  // repeats for each pass
};

// Of one family on several architectures, which mostly share their default, and so one run of the emulator.
// `store` keeps the binaries.
std::vector<Counts> count_family(std::span<const Subject> subjects, detail::Store& store);

}  // namespace kiln::bench
