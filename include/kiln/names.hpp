// Matching the names that people type.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// Ignoring letter case, '_' and '-'.
bool same_name(std::string_view a, std::string_view b);

// The position of the same name among `known`. Else throws invalid_input, with the nearest known name;
// `what` says what kind of name it is ("quant type").
std::size_t match_name(std::string_view name, const std::vector<std::string>& known, std::string_view what);

}  // namespace kiln
