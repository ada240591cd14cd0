// One bucket's search: compile, check, time, race, remember.
#pragma once

#include <optional>

#include "jit/tuner/job.hpp"

namespace kiln::detail {

// Whether to search on from a record that is up to date: the options ask for more effort than it has had, its
// search was cut short, or its times were taken on a busy device that is now idle.
bool wants_more(const Job& job, const Record& record);

// Needs a compiler. Goes on from `earlier` if its times still hold, and else tries its winner early. Trials
// are stored as they finish, so any exception but bad_variant ends it with nothing lost. With tuning off it
// gives the nearest shape's winner or the default, and times nothing.
Winner tune(const Job& job, const std::optional<Record>& earlier, std::string why = {});

}  // namespace kiln::detail
