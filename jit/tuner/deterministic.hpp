// Deterministic mode: one variant for every batch size, chosen by rule and never by a measurement.
#pragma once

#include "kiln/task.hpp"

namespace kiln::detail {

// The task with a single row-invariant variant, and a scope of its own. The choice depends on neither the
// range of extents nor the number of threads. Throws invalid_input if no such kernel fits.
Task deterministic_task(Task task, DeviceLimits limits);
// That scope, where the variant is of this kernel.
std::string deterministic_scope(const Family& family);

}  // namespace kiln::detail
