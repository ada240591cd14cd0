// The program behind the timed benchmarks of bench/run.
#include <fmt/core.h>

#include <iostream>
#include <map>

#include "bench/gpu/targets.hpp"
#include "bench/report.hpp"

namespace kiln::bench {
namespace {

void log_warning(LogLevel level, const std::string& message) {
  if (level == LogLevel::warning) std::cerr << "warning: " << message << '\n';
}

Options options_for(const Settings& settings, const Case& work) {
  Options options{.device = settings.benchmark == "gpu" ? "cuda:0" : "cpu",
                  .cache = settings.cache,
                  .threads = work.threads,
                  .log = log_warning};
  if (settings.budget_s) {
    options.budget_s = settings.budget_s;
    // Kept apart, or a later run would take these winners as they are.
    if (!settings.cache.empty()) options.cache = settings.cache + "-by-budget";
  }
  if (settings.stand_in) {
    options.cache = "";  // its times are scripted
    options.trials = 1;
  }
  return options;
}

std::string run_cases(const Settings& settings) {
  const std::vector<Case> cases = select_cases(settings);
  if (settings.list) {
    std::string names;
    for (const Case& work : cases) names += name_of(work) + "\n";
    return names;
  }

  std::map<int, Tuner> tuners;
  std::vector<Outcome> outcomes;
  for (const Case& work : cases) {
    std::cerr << fmt::format("[{}/{}] {}\n", outcomes.size() + 1, cases.size(), name_of(work));
    Tuner& tuner = tuners.try_emplace(work.threads, options_for(settings, work)).first->second;
    outcomes.push_back(settings.benchmark == "gpu" ? race_on_gpu(tuner, work, settings)
                                                   : race(tuner, work, settings.in_place));
  }
  RatesByThreads rates;
  for (auto& [threads, tuner] : tuners) rates[threads] = probe_rates(tuner);
  const std::string targets = settings.benchmark == "gpu" ? gpu_targets(outcomes, rates.at(1).bytes) : "";
  if (settings.json) std::cerr << targets;
  set_limits(outcomes, rates);
  const std::string note =
      settings.stand_in ? "; these times are the host's, and say nothing of any GPU" : "";
  const std::string processor = tuners.begin()->second.device().name + note;
  return settings.json ? as_json(outcomes, processor) : as_table(outcomes, processor, rates) + targets;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) { return kiln::bench::run_command(argc, argv, kiln::bench::run_cases); }
