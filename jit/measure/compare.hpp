// Judges an output against its reference.
#pragma once

#include <span>

#include "kernel_templates/common/call.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

// `before` and `after` are the array's bytes. Returns the NMSE of the expected elements, or throws
// bad_variant.
double compare(const Output& output, std::span<const std::byte> before, std::span<const std::byte> after,
               Precision precision);

// The same for an output with an Answer. `wanted` is that answer's values, or what stands for them.
double compare_whole(const Output& output, std::span<const std::byte> wanted,
                     std::span<const std::byte> after);

}  // namespace kiln::detail
