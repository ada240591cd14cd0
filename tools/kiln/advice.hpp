// What `advise`, `train` and `profile` share.
#pragma once

#include <optional>
#include <string>

#include "kiln/advisor/learning.hpp"
#include "kiln/model.hpp"
#include "kiln/profiler.hpp"
#include "tools/kiln/arguments.hpp"

namespace kiln::cli {

// Empty if nothing is kept on disk.
std::string cache_or_none(const Arguments& arguments);

// With one batch size, and a model's context at the length of the published speeds unless it was given.
Arguments for_one_run(Arguments arguments);
advisor::RunConfig config_of(const Model& model, const Arguments& arguments, DeviceKind kind);

// Those of --gpu, with any of --bandwidth, --tflops, --sms, --cc and --memory in their place.
std::optional<advisor::Hardware> described_gpu(const Arguments& arguments);

// That of --advisor, else the cache's, else the pretrained one.
advisor::Advisor open_advisor(const Arguments& arguments);
// Of the cache, and then of the bundles.
void learn_records(advisor::Advisor& advisor, const Arguments& arguments);
// Labels the run with the latest profile of just this configuration and device.
void recall_profile(advisor::Run& run, const Arguments& arguments);
// `options`, whose searches try first what `kiln advise` recommends.
Options guided(Options options);

// A tuner for timing kernels as they are: it searches only if --budget or --trials asks.
Tuner open_timing_tuner(const Arguments& arguments);

struct ProfileReport {
  const Model& model;
  const std::vector<Task>& tasks;
  const StepProfile& step;
  const advisor::Collector& collected;  // with its one sample
  std::optional<double> predicted;

  [[nodiscard]] const advisor::Run& run() const { return collected.samples().front(); }
  // The least time that the device's bandwidth and peak allow, over the time taken.
  [[nodiscard]] std::optional<double> roofline_share(const KernelTime& kernel) const;
};

std::string advice_json(const advisor::Run& run, const advisor::Recommendation& advice);
std::string training_json(const advisor::Advisor& advisor, const std::string& file, std::size_t skipped);
std::string profile_json(const ProfileReport& report);

}  // namespace kiln::cli
