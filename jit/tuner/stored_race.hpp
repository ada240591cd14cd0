// Chooses among stored binaries that have not been measured for this bucket on this device.
#pragma once

#include <optional>
#include <vector>

#include "jit/tuner/stored.hpp"

namespace kiln::detail {

// Checks and races the first few that run here, and remembers the winner. With tuning off, the first that
// matches the reference serves, and nothing is timed or remembered.
std::optional<Winner> race_stored(Stored& stored, std::vector<Record> records);

// As with tuning off.
std::optional<Winner> first_sound(Stored& stored, std::vector<Record> records);

// A race among binaries that were built for other extents or devices, or from older sources.
std::optional<Winner> race_borrowed(Stored& stored);

}  // namespace kiln::detail
