#pragma once

#include <string>
#include <string_view>

namespace kiln::detail {

// In quotes, as JSON spells it. A byte that is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace kiln::detail
