// Several variants of one kernel in one run of the compiler, which then reads their headers once.
//
// Each variant's binary is the whole result, and a tail that says which entries are its own. These are for
// trials, and never stored: their bytes depend on their company.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/workload.hpp"

namespace kiln::detail {

// `exports` are at most 256 texts from variant_exports.
std::string batch_source(const std::string& shared, const std::vector<std::string>& exports);
Bytes part_of_batch(Bytes whole, std::size_t index);

// The binary of a plain kernel, with a tail that gives the symbol of its one stage.
Bytes with_entry(Bytes image, std::string_view symbol);

struct Entries {
  std::span<const std::byte> image;  // what a loader takes
  std::string prefix;                // "kiln_", or a part's own
  std::string plain = {};            // the symbol of a plain kernel

  [[nodiscard]] std::string stage(int number) const {
    return number == 0 && !plain.empty() ? plain : prefix + "stage" + std::to_string(number);
  }
};

// Of any binary.
Entries entries_of(std::span<const std::byte> binary);

}  // namespace kiln::detail
