// Reads a tuning problem in T1, the JSON format that Kernel Tuner and KTT share.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "kiln/source_kernel.hpp"

namespace kiln {

struct T1Problem {
  SourceKernel kernel;
  // Its budget, for the tuner's options.
  std::optional<double> budget_s = {};
  std::optional<int> trials = {};
};

// Whether it is a regular file that starts like a JSON object, or has a name that ends in .json or .json.gz.
bool looks_like_t1(const std::string& file);

// Both throw invalid_input, naming the file. `seed` fills the random arguments that have none of their own.
T1Problem read_t1(const std::string& file, std::uint64_t seed = 1);
// Only the kernel's name, language, parameters and restrictions, so it needs no other file.
SourceKernel read_t1_space(const std::string& file);

}  // namespace kiln
