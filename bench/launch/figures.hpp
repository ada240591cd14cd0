// What the library itself costs: the cases of `bench/run launch`.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "bench/command.hpp"

namespace kiln::bench {

struct Figure {
  double ours_us = 0;
  std::string peer;
  double peer_us = 0;
  double target_us = 0;  // the most that ours may be
};

struct Overhead {
  std::string name;
  std::function<Figure()> measure;
};

// All keep their tuning caches in `folder`.
std::vector<Overhead> launch_cases(const Settings& settings, const std::string& folder);
std::vector<Overhead> prepare_cases(const std::string& folder);
std::vector<Overhead> export_cases(const std::string& folder);

// `kiln_launch --time-prepare CACHE MODE BATCH` prints the microseconds of a new process's first prepare.
inline constexpr const char* prepare_flag = "--time-prepare";
int time_prepare(const std::string& cache, const std::string& mode, const std::string& batch);

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

}  // namespace kiln::bench
