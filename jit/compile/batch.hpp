// Several variants of one kernel in one run of the compiler, which then reads their headers once.
//
// Each variant's binary is the whole result, and a tail that says which entries are its own. These are for
// trials, and never stored: their bytes depend on their company.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kiln/workload.hpp"

namespace kiln::detail {

// `exports` are at most 256 texts from variant_exports.
std::string batch_source(const std::string& shared, const std::vector<std::string>& exports);
Bytes part_of_batch(Bytes whole, std::size_t index);

struct Entries {
  std::span<const std::byte> image;  // what a loader takes
  std::string prefix;                // "kiln_", or a part's own

  [[nodiscard]] std::string stage(int number) const { return prefix + "stage" + std::to_string(number); }
};

// Of any binary.
Entries entries_of(std::span<const std::byte> binary);

}  // namespace kiln::detail
