// Collecting the problems that a program prepares.
#pragma once

#include "kiln/options.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// Adds those of the task's buckets that the options' manifest lacks, if they name one. Safe from any number
// of threads and processes. A failure is a warning, and leaves the file as it was.
void note_in_manifest(const Options& options, const Task& task);

}  // namespace kiln::detail
