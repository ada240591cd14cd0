// kiln cache explain
#pragma once

#include <string>

#include "kiln/cache.hpp"
#include "tools/kiln/arguments.hpp"

namespace kiln::cli {

// Its key, build, winner and trials.
std::string record_text(const CacheRecord& record);

// Whether the words after `explain` name WORK, rather than a cache or a bundle to show.
bool names_work(const Arguments& arguments);
// For each problem, what would serve it on this device or why it would be tuned. Changes nothing.
int explain_work(Arguments arguments);

}  // namespace kiln::cli
