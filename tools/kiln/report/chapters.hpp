// Sorts records by device, and adds what kiln knows of each device.
#pragma once

#include <vector>

#include "tools/kiln/arguments.hpp"
#include "tools/kiln/report/report.hpp"

namespace kiln::cli::report {

// A record, and the problem of the work that it answers, if there is any work.
struct Finding {
  CacheRecord record;
  const ModelProblem* problem = nullptr;
};

// `model` is null if there is no work.
std::vector<Chapter> chapters_of(const std::vector<Finding>& findings, const Model* model,
                                 const Arguments& arguments);

}  // namespace kiln::cli::report
