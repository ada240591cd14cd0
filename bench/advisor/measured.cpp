// The parts that time kernels, on one thread of this processor.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>

#include "bench/advisor/figures.hpp"
#include "kiln/advisor.hpp"
#include "kiln/cache.hpp"
#include "kiln/model.hpp"
#include "kiln/profiler.hpp"
#include "kiln/space.hpp"
#include "kiln/tuner.hpp"

namespace kiln::bench {
namespace {

using advisor::Advisor;
using advisor::Run;

constexpr auto presets = std::to_array<const char*>(
    {"smollm2-135m", "qwen2.5-0.5b", "qwen3-0.6b", "tinyllama-1.1b", "llama-3.2-1b"});
constexpr auto mixes = std::to_array<const char*>({"q4_0", "q4_k_m", "q8_0"});

constexpr int rounds = 5;

// Making the test data takes longer than the timing, and would keep the rounds far apart.
Task with_kept_workload(const Request& request) {
  static std::map<std::string, Workload> kept;
  Task task = make_task(request);
  task.workload = [make = task.workload, name = request.op + request.quant + to_string(request.fields)](
                      std::int64_t extent, std::uint64_t seed) {
    const std::string key = fmt::format("{} {} {}", name, extent, seed);
    return kept.contains(key) ? kept[key] : kept[key] = make(extent, seed);
  };
  return task;
}

// What `kiln profile` measures, in a shorter run.
Run profile_of(Tuner& tuner, const advisor::Hardware& hardware, const char* preset, const char* mix) {
  std::cerr << fmt::format("Profiling {} {}\n", preset, mix);
  const ModelOptions options{.context = 128};
  const Model model = describe_preset(preset, mix, options);
  std::vector<Task> tasks;
  tasks.reserve(model.problems.size());
  for (const ModelProblem& problem : model.problems) tasks.push_back(with_kept_workload(problem.request));
  return advisor::extract(profile_step(tuner, model, tasks, 0.2).profile,
                          advisor::config_of_preset(preset, mix, options), hardware);
}

struct Profiled {
  Run run;  // at the geometric mean of the speeds
  std::vector<double> speeds = {};
};

// A shared machine's speed moves between levels within seconds, so the presets take turns. A median would be
// one level or another; a mean settles.
std::vector<Profiled> profile_in_turns(Tuner& tuner, const advisor::Hardware& hardware) {
  std::map<std::string, Profiled> by_name;
  for (int round = 0; round < rounds; ++round) {
    for (const char* mix : mixes) {
      for (const char* preset : presets) {
        const Run run = profile_of(tuner, hardware, preset, mix);
        by_name.try_emplace(run.config.name, Profiled{run}).first->second.speeds.push_back(*run.tokens_per_s);
      }
    }
  }
  std::vector<Profiled> all;
  for (auto& [name, each] : by_name) {
    each.run.tokens_per_s = 1;
    for (const double speed : each.speeds) *each.run.tokens_per_s *= std::pow(speed, 1.0 / rounds);
    std::cerr << fmt::format("{}: {:.1f} tokens/s, from {:.1f} to {:.1f}\n", name, *each.run.tokens_per_s,
                             std::ranges::min(each.speeds), std::ranges::max(each.speeds));
    all.push_back(std::move(each));
  }
  return all;
}

double mean_error(double guess, const std::vector<double>& speeds) {
  double sum = 0;
  for (const double speed : speeds) sum += 100 * std::abs(guess / speed - 1);
  return sum / static_cast<double>(speeds.size());
}

std::vector<Request> contested_problems() {
  std::vector<Request> problems;
  for (const std::int64_t m : {1, 16}) {
    for (const auto& [n, k] : {std::pair<std::int64_t, std::int64_t>{512, 1024}, {1536, 1536}, {4096, 512}}) {
      problems.push_back({"matmul", "q8_0", {{"m", m}, {"n", n}, {"k", k}}});
      problems.push_back({"matmul", "f32", {{"m", m}, {"n", n}, {"k", k}}});
      problems.push_back({"swiglu", "q8_0", {{"m", m}, {"n", n}, {"k", k}}});
    }
  }
  for (const std::int64_t context : {16, 256, 2048}) {
    for (const auto& [heads, kv_heads, size] :
         {std::array<std::int64_t, 3>{9, 3, 64}, {16, 8, 128}, {16, 16, 64}, {12, 2, 128}}) {
      problems.push_back(
          {"attention",
           "f16",
           {{"m", 1}, {"heads", heads}, {"kv_heads", kv_heads}, {"head_size", size}, {"context", context}}});
    }
  }
  return problems;
}

// Counts how often the measured winner is an advisor's first choice, and among its first three.
struct Score {
  double first = 0;
  double first_three = 0;

  void add(const advisor::Recommendation& advice, const std::string& op, const std::string& winner) {
    const bool is_first = advice.kernel.kernel == winner;
    const bool follows = std::ranges::any_of(advice.alternatives, [&](const advisor::KernelChoice& other) {
      return other.op == op && other.kernel == winner;
    });
    first += is_first ? 1 : 0;
    first_three += is_first || follows ? 1 : 0;
  }
};

}  // namespace

Figures cpu_figures(const Settings& settings) {
  Tuner tuner({.device = "cpu", .cache = settings.cache + "-advisor-defaults", .tune = false, .threads = 1});
  const advisor::Hardware hardware = advisor::hardware_of_device(tuner);
  const std::vector<Profiled> all = profile_in_turns(tuner, hardware);
  Advisor calibrated;
  calibrated.calibrate(tuner);

  const auto error_of = [](const Advisor& advisor, const Run& run) {
    return 100 * std::abs(advisor.predict(run)->tokens_per_s / *run.tokens_per_s - 1);
  };
  Figures figures;
  Figure mean{"mean error", 0, "%", {}, 10};
  Figure single{"mean error against single profiles", 0, "%", {}, 10};
  Figure noise{"single profiles against their own mean", 0, "%"};
  Figure after_calibration{"mean error, only calibrated", 0, "%"};
  Figure untrained{"mean error, untrained", 0, "%"};
  const auto count = static_cast<double>(all.size());
  for (const auto& [left_out, speeds] : all) {
    std::vector<Run> others;
    for (const Profiled& other : all) {
      if (other.run.config.model_params_b != left_out.config.model_params_b) others.push_back(other.run);
    }
    Advisor advisor;
    advisor.train(others);
    figures.push_back({"error of " + left_out.config.name, error_of(advisor, left_out), "%", {}, 10});
    mean.value += figures.back().value / count;
    single.value += mean_error(advisor.predict(left_out)->tokens_per_s, speeds) / count;
    noise.value += mean_error(*left_out.tokens_per_s, speeds) / count;
    after_calibration.value += error_of(calibrated, left_out) / count;
    untrained.value += error_of(Advisor(), left_out) / count;
  }
  figures.insert(figures.end(), {mean, single, noise, after_calibration, untrained});
  return figures;
}

Figures kernel_figures(const Settings& settings) {
  const Options options{.device = "cpu", .cache = "", .threads = 1};
  Tuner host(options);
  const advisor::Hardware hardware = advisor::hardware_of_device(host);
  std::vector<std::pair<Task, Result>> tuned;
  std::vector<CacheRecord> records;
  for (const Request& request : contested_problems()) {
    std::cerr << fmt::format("Tuning {} {} {}\n", request.op, request.quant, to_string(request.fields));
    const Task task = make_task(request);
    // In a cache of its own, no other shape's winner takes a trial from the kernels' default variants.
    Options each_kernel = options;
    each_kernel.cache = fmt::format("{}-advisor-records/{}", settings.cache, tuned.size());
    each_kernel.trials = static_cast<int>(std::ranges::count_if(
        describe_space(task, host.limits()), [](const KernelSpace& kernel) { return kernel.valid != 0; }));
    tuned.emplace_back(task, Tuner(each_kernel).prepare(task).results().front());
    std::ranges::move(list_cache(*each_kernel.cache), std::back_inserter(records));
  }

  Score learned;
  Score rules;
  for (const auto& [task, result] : tuned) {
    // The shape is left out at every batch size and type.
    std::vector<CacheRecord> others = records;
    std::erase_if(others, [&](const CacheRecord& record) {
      return std::equal(record.shape.begin() + 1, record.shape.end(), task.shape.begin(), task.shape.end());
    });
    const Run run{advisor::config_of_task(task), hardware};
    Advisor advisor;
    rules.add(advisor.recommend(run), task.op, result.kernel);
    advisor.learn_kernels(others);
    learned.add(advisor.recommend(run), task.op, result.kernel);
  }
  const double each = 100 / static_cast<double>(tuned.size());
  return {{"first choice", each * learned.first, "%", 80},
          {"among the first three", each * learned.first_three, "%", 95},
          {"first choice of the rules alone", each * rules.first, "%"},
          {"among the rules' first three", each * rules.first_three, "%"}};
}

}  // namespace kiln::bench
