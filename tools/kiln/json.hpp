// What --json prints. Scripts rely on these fields: add to them, but keep them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "kiln/cache.hpp"
#include "kiln/device.hpp"
#include "kiln/model.hpp"
#include "kiln/prebuild.hpp"
#include "kiln/replay.hpp"
#include "kiln/result.hpp"
#include "kiln/space.hpp"

namespace kiln::cli {

struct TaskSpace {
  const Task* task;
  std::vector<KernelSpace> kernels;
};

struct Tuned {
  const ModelProblem* problem;
  Result result;
  int rank = 0;
};

// Of the ranks that have one kind of device. The results point into the model.
struct TeamResults {
  std::string device;
  std::string name;
  Model model;
  std::vector<Tuned> results = {};
};

// Microseconds for one token, by batch.
using TokenTimes = std::map<std::int64_t, double>;

struct TaskFailure {
  const Task* task;
  Failure failure;
};

struct Verified {
  int checked = 0;
  double max_nmse = 0;
  std::vector<std::string> kernels;
  std::vector<TaskFailure> failures;
};

std::string devices_json(const std::vector<DeviceInfo>& devices);
std::string space_json(const std::vector<TaskSpace>& spaces, const Model& model);
std::string tune_json(const std::vector<TeamResults>& teams, int compiled, const TokenTimes& token_times);
std::string verify_json(const DeviceInfo& device, const Verified& verified, const Model& model);
// `result` is null if nothing was launched.
std::string run_json(const DeviceInfo& device, int compiled, const Fields& shape, const Result* result);
std::string replay_json(const Recording& recording, const ReplayOptions& options, const Replay& replay);
std::string export_json(std::size_t problems, std::size_t trials);
// `header` is null where it went to a file.
std::string header_json(const std::vector<std::string>& archs, int variants, const std::string* header);
std::string prebuild_json(const Prebuilt& prebuilt, const Model& model);

std::string records_json(const std::vector<CacheRecord>& records, bool with_trials);
std::string explanations_json(const std::vector<Explanation>& explanations);
std::string report_json(const std::string& path, const CacheReport& report);
std::string removal_json(const CacheRemoval& removal);
std::string merge_json(const CacheMerge& merge);
std::string files_json(const std::vector<std::string>& files);

}  // namespace kiln::cli
