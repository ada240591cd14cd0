// The parts that run no kernel.
#include <algorithm>
#include <chrono>
#include <cmath>

#include "bench/advisor/figures.hpp"
#include "kiln/advisor.hpp"
#include "kiln/model.hpp"

namespace kiln::bench {

using advisor::Advisor;
using advisor::Run;

// An untrained advisor learns from the other GPUs, so not even the interval has seen the one left out.
Figures gpu_figures(const Settings& /*settings*/) {
  const std::vector<Run> all = advisor::published_measurements();
  const auto count = static_cast<double>(all.size());
  double errors = 0;
  double recent_errors = 0;
  double recent = 0;
  double inside = 0;
  double worst = 0;
  double widest = 0;
  for (const Run& left_out : all) {
    std::vector<Run> others = all;
    std::erase_if(others, [&](const Run& run) { return run.hardware.name == left_out.hardware.name; });
    Advisor advisor;
    advisor.train(others);
    const advisor::Prediction prediction = *advisor.predict(left_out);
    const double speed = *left_out.tokens_per_s;
    const double error = 100 * std::abs(prediction.tokens_per_s - speed) / speed;
    errors += error;
    recent_errors += left_out.hardware.arch >= 70 ? error : 0;
    recent += left_out.hardware.arch >= 70 ? 1 : 0;
    inside += prediction.low <= speed && speed <= prediction.high ? 1 : 0;
    worst = std::max(worst, error);
    widest = std::max(widest, prediction.high / prediction.low);
  }
  return {{"error from compute capability 7.0", recent_errors / recent, "%", {}, 7},
          {"error of all", errors / count, "%", {}, 8.5},
          {"worst error", worst, "%"},
          {"inside the 90% interval", 100 * inside / count, "%", 80, 97},
          {"widest interval, top over bottom", widest, "x", {}, 2}};
}

Figures time_figures(const Settings& /*settings*/) {
  const Advisor advisor = Advisor::pretrained();
  std::vector<Run> runs;
  for (const std::string& preset : preset_names()) {
    for (const std::int64_t batch : {1, 4}) {
      const advisor::RunConfig config =
          advisor::config_of_preset(preset, "q4_k_m", {.batches = {batch}, .context = 1024});
      for (const char* gpu : {"RTX 4090", "H100", "T4"})
        runs.push_back({config, advisor::hardware_of_gpu(gpu)});
    }
  }
  const auto median_us = [&] {
    std::vector<double> times;
    for (const Run& run : runs) {
      const auto start = std::chrono::steady_clock::now();
      const advisor::Recommendation advice = advisor.recommend(run);
      times.push_back(
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  };
  const double first = median_us();
  return {{"of a recommendation", median_us(), "us", {}, 50},
          {"of the first for a shape and GPU", first, "us", {}, 50}};
}

}  // namespace kiln::bench
