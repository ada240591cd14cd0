// The benchmarks of the tuner itself.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "bench/command.hpp"

namespace kiln::bench {

struct Row {
  double ours_us = 0;
  std::string peer;
  double peer_us = 0;
  std::string remark;           // for the table
  nlohmann::ordered_json more;  // the same, for scripts
};

struct TuningCase {
  std::string name;
  std::function<Row(const Settings&)> run;
};

// Microseconds for each variant compiled, beside one nvcc call for each.
std::vector<TuningCase> compile_cases();
// The time of the default budget's winner, beside the best of the whole space.
std::vector<TuningCase> trust_cases();

}  // namespace kiln::bench
