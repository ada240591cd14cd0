// Identifies an installed GCC without starting it, which would take longer than all the rest of a cache hit.
#pragma once

#include <optional>
#include <string>

namespace kiln::detail {

// The name and GNU build id of the driver that `program` leads to. It holds its release's version and vendor,
// so the id changes with either. Empty for anything else: a wrapper, or Clang, whose code is in a library.
std::optional<std::string> gcc_build(const std::string& program);

}  // namespace kiln::detail
