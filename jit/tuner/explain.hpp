// Why a bucket is tuned, or not served by the bundles.
#pragma once

#include <optional>
#include <string>

#include "jit/tuner/stored.hpp"
#include "kiln/cache.hpp"

namespace kiln::detail {

// For a bucket that nothing stored serves. `cached` is the cache's record of its key, if there is one.
Explanation why_tuning(const Stored& stored, const std::optional<Record>& cached);

// A space and a sentence, for a bucket that the bundles do not serve. Empty if there are none.
std::string why_not_bundled(const Stored& stored);

}  // namespace kiln::detail
