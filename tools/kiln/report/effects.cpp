// A search changes many axes at once and favours good values, so plain averages would credit one axis with
// another's effect. All are therefore fitted together: log time is a sum of one term for each axis' value.
#include "tools/kiln/report/effects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "tools/kiln/table.hpp"

namespace kiln::cli::report {
namespace {

constexpr std::size_t least_trials = 4;
constexpr int sweeps = 50;
// Draws a term towards 0 as this share of a trial would, so that axes which moved together share the effect.
constexpr double ridge = 0.1;

struct Level {
  std::vector<std::size_t> trials;
  double term = 0;
};

using Levels = std::map<std::string, Level>;  // by an axis' value

void refit(Level& level, std::vector<double>& residuals) {
  const auto count = static_cast<double>(level.trials.size());
  double sum = level.term * count;
  for (const std::size_t trial : level.trials) sum += residuals[trial];
  const double term = sum / (count + ridge);
  for (const std::size_t trial : level.trials) residuals[trial] -= term - level.term;
  level.term = term;
}

std::vector<Effect> axis_effects(const CacheRecord& record) {
  std::map<std::string, Levels> axes;
  std::vector<double> residuals;
  for (const CacheTrial& trial : record.trials) {
    if (trial.kernel != record.kernel || !trial.time_us) continue;
    for (const Field& param : trial.params)
      axes[param.name][to_string(param.value)].trials.push_back(residuals.size());
    residuals.push_back(std::log(*trial.time_us));
  }
  if (residuals.size() < least_trials) return {};
  std::erase_if(axes, [](const auto& axis) { return axis.second.size() < 2; });
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    const double mean = std::accumulate(residuals.begin(), residuals.end(), 0.0) / residuals.size();
    for (double& residual : residuals) residual -= mean;
    for (auto& [name, levels] : axes) {
      for (auto& [value, level] : levels) refit(level, residuals);
    }
  }
  std::vector<Effect> effects;
  for (const auto& [name, levels] : axes) {
    const auto [best, worst] =
        std::ranges::minmax_element(levels, {}, [](const auto& level) { return level.second.term; });
    effects.push_back({name, std::exp(worst->second.term - best->second.term),
                       fmt::format("best {}, worst {}", best->first, worst->first)});
  }
  return effects;
}

std::optional<Effect> kernel_effect(const CacheRecord& record) {
  std::map<std::string, double> fastest;
  for (const CacheTrial& trial : record.trials) {
    if (!trial.time_us) continue;
    double& time_us = fastest.try_emplace(trial.kernel, *trial.time_us).first->second;
    time_us = std::min(time_us, *trial.time_us);
  }
  if (fastest.size() < 2) return {};
  const auto [best, worst] =
      std::ranges::minmax_element(fastest, {}, [](const auto& kernel) { return kernel.second; });
  return Effect{"kernel", worst->second / best->second,
                fmt::format("best {}, worst {}", best->first, worst->first)};
}

std::vector<Effect> largest_first(std::vector<Effect> effects) {
  std::ranges::stable_sort(effects, std::greater(), &Effect::ratio);
  return effects;
}

}  // namespace

std::vector<Effect> effects_of(const CacheRecord& record) {
  std::vector<Effect> effects = axis_effects(record);
  if (const std::optional<Effect> kernel = kernel_effect(record)) effects.push_back(*kernel);
  return largest_first(std::move(effects));
}

std::vector<Effect> mean_effects(std::span<const Entry> entries) {
  if (entries.size() == 1) return effects_of(entries.front().record);
  std::map<std::string, std::vector<double>> logs;
  for (const Entry& entry : entries) {
    for (const Effect& effect : effects_of(entry.record)) logs[effect.axis].push_back(std::log(effect.ratio));
  }
  std::vector<Effect> effects;
  effects.reserve(logs.size());
  for (const auto& [axis, values] : logs) {
    effects.push_back({axis, std::exp(std::accumulate(values.begin(), values.end(), 0.0) / values.size()),
                       "in " + count_text(values.size(), "problem")});
  }
  return largest_first(std::move(effects));
}

}  // namespace kiln::cli::report
