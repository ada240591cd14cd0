// What tuning and verification report.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/measurement.hpp"

namespace kiln {

enum class Origin {
  tuned,
  cache,
  bundle,
  default_variant,  // there was no record
};

constexpr std::string_view to_string(Origin origin) {
  if (origin == Origin::tuned) return "tuned";
  if (origin == Origin::cache) return "cache";
  return origin == Origin::bundle ? "bundle" : "default";
}

// The winner of one bucket. Times are empty where nothing was timed, as on the emulator.
struct Result {
  std::string op;
  std::string quant;
  Fields shape;     // with the extent at which it was measured: m, n, k
  Fields settings;  // layout, precision and so on
  std::string kernel;
  Fields params;
  std::optional<double> time_us;
  std::optional<double> default_us;
  std::optional<double> nmse;
  int trials = 0;
  Origin source = Origin::tuned;
  double bytes = 0;  // the least that one launch moves
  double flops = 0;
  Measurements measurements = {};
  std::vector<std::string> notes = {};  // such as that the device was busy while it was timed

  // Each is empty where the kernel has none. Threads and blocks are those of its largest stage.
  std::optional<std::int64_t> block_size = {};
  std::optional<std::int64_t> threads_per_block = {};
  std::optional<bool> uses_shared_memory = {};
  std::optional<std::int64_t> unroll_factor = {};
  std::optional<std::int64_t> vector_width = {};
  std::optional<std::int64_t> grid_size = {};
};

struct Failure {
  std::string kernel;
  Fields params;
  std::string why;
};

struct Verification {
  int checked = 0;
  double max_nmse = 0;
  std::vector<std::string> kernels;  // those with a variant that fits the problem
  std::vector<Failure> failures;
};

}  // namespace kiln
