#pragma once

#include <cstddef>

#include "kiln/argument.hpp"

namespace kiln::detail {

// The bytes of all of its elements. Throws invalid_input if its sizes disagree, or its tolerance is negative.
std::size_t checked_bytes(const Argument& argument);

}  // namespace kiln::detail
