// The shapes that callers give at run time, as requests.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kiln/request.hpp"

namespace kiln::detail {

// Both throw invalid_input. Unlike a bare request, a shape must have every size that the operation needs.
Fields named_sizes(std::string_view operation, const std::vector<std::int64_t>& sizes);
Request request_for(std::string_view operation, const Fields& shape, std::string_view type);

// Whether its kernels work on square tiles, rather than on runs of elements.
bool works_in_tiles(std::string_view operation);

}  // namespace kiln::detail
