// Tunes one problem ten times from nothing, then times every variant of its space with a timer of its own.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "bench/tuning/benchmarks.hpp"
#include "jit/measure/statistics.hpp"
#include "jit/support/stopwatch.hpp"
#include "jit/tuner/job.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"

namespace kiln::bench {
namespace {

using detail::Candidate;
using Times = std::map<Candidate, double>;

constexpr int runs = 10;
constexpr double tolerance = 1.03;
constexpr int survey_rounds = 7;
constexpr std::size_t rivals = 10;
constexpr int deciding_rounds = 200;

// Each time is taken relative to its round's median, which takes drift out.
Times time_in_turn(detail::Rig& rig, const std::map<Candidate, detail::Runnable>& variants, int rounds) {
  constexpr int launches = 8;
  std::map<Candidate, std::vector<double>> shares;
  std::vector<double> medians;
  for (int round = 0; round < rounds; ++round) {
    std::vector<double> times;
    times.reserve(variants.size());
    for (const auto& [candidate, variant] : variants) times.push_back(rig.time(variant, launches).us);
    medians.push_back(detail::median(times));
    auto time = times.begin();
    for (const auto& [candidate, variant] : variants) shares[candidate].push_back(*time++ / medians.back());
  }
  Times found;
  for (const auto& [candidate, own] : shares)
    found[candidate] = detail::median(own) * detail::median(medians);
  return found;
}

std::vector<double> sorted_times(const Times& times) {
  std::vector<double> sorted;
  for (const auto& [candidate, time] : times) sorted.push_back(time);
  std::ranges::sort(sorted);
  return sorted;
}

std::map<Candidate, detail::Runnable> build_all(const detail::Job& job) {
  std::vector<Candidate> all;
  for (std::size_t family = 0; family < job.space.families().size(); ++family) {
    detail::Shuffled points(job.space, family, 1);
    while (const auto point = points.next()) all.push_back(*point);
  }
  std::cerr << fmt::format("  compiling all {} variants\n", all.size());
  job.engine.build(job.workshop, all);
  std::map<Candidate, detail::Runnable> variants;
  for (const Candidate& candidate : all)
    variants[candidate] = job.engine.load_built(job.workshop, job.space, candidate);
  return variants;
}

Row judge_winners(const Task& task, const Settings& settings) {
  Options options{.device = "cpu", .cache = "", .budget_s = settings.budget_s, .threads = 1, .margin = 0};
  detail::Engine engine(options);
  detail::Workshop workshop = engine.workshop(task);
  const detail::Job job(engine, workshop, task.extent.max);

  std::vector<Candidate> winners;
  std::vector<double> trials;
  std::vector<double> seconds;
  for (options.seed = 1; options.seed <= runs; ++options.seed) {
    const detail::Stopwatch clock;
    const Result result = Tuner(options).prepare(task).results().front();
    seconds.push_back(clock.seconds());
    trials.push_back(result.trials);
    winners.push_back(job.space.find(result.kernel, result.params).value());
    std::cerr << fmt::format("  {:.1f} s, {} trials: {}\n", seconds.back(), result.trials,
                             to_string(result.params));
  }

  std::map<Candidate, detail::Runnable> variants = build_all(job);
  const auto rig = job.make_rig(true);
  for (const auto& [candidate, variant] : variants) rig->check(variant);
  const Times survey = time_in_turn(*rig, variants, survey_rounds);
  const std::vector<double> sorted = sorted_times(survey);
  std::erase_if(variants, [&](const auto& item) {
    return survey.at(item.first) > sorted.at(rivals - 1) && std::ranges::count(winners, item.first) == 0;
  });
  const Times decided = time_in_turn(*rig, variants, deciding_rounds);
  const double best_us = sorted_times(decided).front();

  std::vector<double> ratios;
  ratios.reserve(winners.size());
  for (const Candidate& winner : winners) ratios.push_back(decided.at(winner) / best_us);
  const auto good = std::ranges::count_if(ratios, [](double ratio) { return ratio <= tolerance; });
  const auto near =
      std::ranges::count_if(sorted, [&](double time) { return time <= tolerance * sorted.front(); });
  return {
      detail::median(ratios) * best_us,
      "the best of the whole space",
      best_us,
      fmt::format(
          "{} of {} winners within 3% (worst {:.3f}x); {} of {} variants are, and the median one takes "
          "{:.2f}x; a search made {:.0f} trials in {:.1f} to {:.1f} s",
          good, runs, std::ranges::max(ratios), near, sorted.size(), detail::median(sorted) / sorted.front(),
          detail::median(trials), std::ranges::min(seconds), std::ranges::max(seconds)),
      {{"runs", runs},
       {"within_3_percent", good},
       {"ratios", ratios},
       {"variants", sorted.size()},
       {"variants_within_3_percent", near},
       {"median_variant_ratio", detail::median(sorted) / sorted.front()},
       {"default_ratio", survey.at(job.space.defaults().front()) / sorted.front()},
       {"trials", trials},
       {"seconds", seconds}}};
}

// The kernel's own default is nearly the best, and would pass with no search at all.
Task from_a_poor_start() {
  Task task = make_task({"matmul", "f32", {{"m", 24}, {"n", 384}, {"k", 512}}, {"row_dot"}});
  for (Family& family : task.families) {
    Point first;
    for (const Axis& axis : family.axes) first.push_back(axis.values.front());
    family.start = [first](std::int64_t, const DeviceLimits&) { return first; };
  }
  return task;
}

}  // namespace

std::vector<TuningCase> trust_cases() {
  return {{"f32 m=24 n=384 k=512 t=1",
           [](const Settings& settings) { return judge_winners(from_a_poor_start(), settings); }}};
}

}  // namespace kiln::bench
