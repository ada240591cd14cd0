// The variants that serve where there is neither a record nor a search.
#pragma once

#include "jit/tuner/stored.hpp"

namespace kiln::detail {

// Compiled, but neither checked nor timed.
Winner compiled_default(const Job& job);
// The CPU variant that the library itself holds, if it has one.
std::optional<Winner> built_in_winner(const Job& job);
// The same with a warning. Throws unavailable, with the way out, if there is none.
Winner built_in_default(const Stored& stored);

}  // namespace kiln::detail
