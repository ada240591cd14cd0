// Where the worker's program is.
#pragma once

#include <optional>
#include <string>

namespace kiln::detail {

// This program's main calls serve_if_worker.
void be_own_worker();

// Options::worker if set; else this program, or a kiln-worker that was installed with the shared library,
// lies beside this program, in the library's build folder or where that installs. Empty if there is none.
// Throws invalid_input if the one asked for is no program.
std::string find_worker(const std::optional<std::string>& asked);

}  // namespace kiln::detail
