// The program behind bench/run ops.
#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "bench/command.hpp"
#include "bench/ops/peers.hpp"
#include "bench/ops/report.hpp"
#include "bench/peaks.hpp"

namespace kiln::bench::ops {
namespace {

constexpr double default_budget_s = 4;  // less than a user's, since there are so many cases

Cases all_cases() {
  Cases all;
  for (const Cases& some : {matmul_cases(), convolution_cases(), attention_cases(), bulk_cases()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

std::string name_of(const Case& work) { return work.group + " " + work.shape; }
std::string name_of(const Case& work, int threads) { return fmt::format("{} t={}", name_of(work), threads); }

Options options_for(const Settings& settings, int threads) {
  Options options{.device = "cpu",
                  .cache = settings.cache,
                  .budget_s = settings.budget_s.value_or(default_budget_s),
                  .threads = threads};
  // Kept apart, or a later run would take these winners as they are.
  if (settings.budget_s && !settings.cache.empty()) options.cache = settings.cache + "-by-budget";
  options.log = [](LogLevel level, const std::string& message) {
    if (level == LogLevel::warning) std::cerr << "warning: " << message << '\n';
  };
  return options;
}

// From the rates that are measured here, or that either side reached if those are higher.
void set_limits(std::vector<Outcome>& outcomes, Tuner& tuner) {
  const int threads = tuner.limits().compute_units;
  double flops = measure_f32_peak(threads);
  double bytes = tuner.measured_bandwidth_gbs().value_or(0) * 1e3;
  for (const Outcome& outcome : outcomes) {
    if (outcome.threads != threads) continue;
    flops = std::max(flops, outcome.flops / std::min(outcome.ours_us, outcome.peer_us));
    bytes = std::max(bytes, outcome.bytes / std::min(outcome.ours_us, outcome.peer_us));
  }
  for (Outcome& outcome : outcomes) {
    if (outcome.threads == threads && outcome.flops + outcome.bytes > 0)
      outcome.limit_us = std::max(outcome.flops / flops, outcome.bytes / bytes);
  }
  std::cerr << fmt::format("Limits at t={}: {:.1f} GB/s, {:.0f} GFLOP/s\n", threads, bytes / 1e3,
                           flops / 1e3);
}

void check_untimed(const std::vector<const Case*>& checks, const Settings& settings) {
  Options options = options_for(settings, 2);
  options.trials = 1;
  Tuner tuner(options);
  set_peer_threads(2);
  for (const Case* work : checks) {
    check_agreement(work->enter(tuner), name_of(*work));
    std::cerr << "agrees: " << name_of(*work) << '\n';
  }
}

std::string run_cases(const Settings& settings) {
  const Cases cases = all_cases();
  std::vector<const Case*> checks;
  std::vector<std::pair<const Case*, int>> races;
  std::string names;
  for (const Case& work : cases) {
    if (work.threads.empty() && has_words(name_of(work), settings.filter)) checks.push_back(&work);
    for (const int threads : work.threads) {
      if (!has_words(name_of(work, threads), settings.filter)) continue;
      races.emplace_back(&work, threads);
      names += name_of(work, threads) + "\n";
    }
  }
  if (races.empty() && checks.empty()) refuse_filter(settings);
  if (settings.list) return names;

  std::cerr << "Peers: " << describe_peers() << '\n';
  check_untimed(checks, settings);
  std::map<int, Tuner> tuners;
  std::vector<Outcome> outcomes;
  for (const auto& [work, threads] : races) {
    Outcome& outcome = outcomes.emplace_back(Outcome{name_of(*work, threads), work->group, threads});
    std::cerr << fmt::format("[{}/{}] {}\n", outcomes.size(), races.size(), outcome.name);
    set_peer_threads(threads);
    const Lineup lineup =
        work->enter(tuners.try_emplace(threads, options_for(settings, threads)).first->second);
    check_agreement(lineup, outcome.name);
    race(lineup, outcome);
  }
  if (outcomes.empty()) return settings.json ? "[]\n" : "";
  for (auto& [threads, tuner] : tuners) set_limits(outcomes, tuner);
  const std::string& processor = tuners.begin()->second.device().name;
  return settings.json ? as_json(outcomes, processor) : as_table(outcomes) + "Processor: " + processor + "\n";
}

}  // namespace
}  // namespace kiln::bench::ops

int main(int argc, char** argv) { return kiln::bench::run_command(argc, argv, kiln::bench::ops::run_cases); }
