// Tells whether kiln's own kernels have changed, in a small part of the time that flattening them takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kiln::detail {

// Of these headers and all that they include. Empty if one of them is no embedded template.
std::optional<std::string> embedded_hash(const std::vector<std::string>& headers);

}  // namespace kiln::detail
