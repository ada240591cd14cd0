// The report's charts. One that has no data is a sentence that says why.
#pragma once

#include <span>
#include <string>

#include "tools/kiln/report/effects.hpp"
#include "tools/kiln/report/html.hpp"
#include "tools/kiln/report/report.hpp"

namespace kiln::cli::report {

// An entry's number, operation, type and sizes.
Html name_of(const Chapter& chapter, const Entry& entry);
// "812.3 µs" or "not timed"
std::string duration_text(std::optional<double> microseconds);

Html gains_chart(const Chapter& chapter);
Html roofline_chart(const Chapter& chapter);
Html searches_chart(const Chapter& chapter);
Html search_chart(const CacheRecord& record);
Html effects_chart(std::span<const Effect> effects);

}  // namespace kiln::cli::report
