#include "jit/search/recorded_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "jit/formats/numbers.hpp"
#include "jit/formats/text.hpp"
#include "jit/search/points.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_families = 256;
// How many of our points one row of a prior speaks for, where it lacks some of our parameters.
constexpr std::size_t most_twins = 64;

bool is_absent(const Value& setting) { return setting == Value(""); }

std::vector<std::size_t> parameters_set_in(const RecordedTrial& trial) {
  std::vector<std::size_t> parameters;
  for (std::size_t i = 0; i < trial.settings.size(); ++i) {
    if (!is_absent(trial.settings[i])) parameters.push_back(i);
  }
  return parameters;
}

void check_widths(const Recording& recording) {
  for (const RecordedTrial& trial : recording.trials) {
    if (trial.settings.size() != recording.parameters.size())
      refuse_file(recording.name, "a trial does not have one setting for each parameter");
  }
}

}  // namespace

RecordedSpace::Codes::Codes(const Recording& recording, std::size_t parameter) {
  const auto is_text = [&](const RecordedTrial& trial) {
    return std::holds_alternative<std::string>(trial.settings[parameter]) &&
           !is_absent(trial.settings[parameter]);
  };
  if (std::ranges::none_of(recording.trials, is_text)) return;
  std::set<std::pair<std::optional<double>, Value>> in_order;
  for (const RecordedTrial& trial : recording.trials)
    in_order.emplace(read_number(to_string(trial.settings[parameter])).with_point, trial.settings[parameter]);
  // Negative, so that none is taken for a power of two.
  auto place = -static_cast<std::int64_t>(in_order.size());
  for (const auto& [number, setting] : in_order) places_.emplace(setting, place++);
}

std::optional<std::int64_t> RecordedSpace::Codes::operator()(const Value& setting) const {
  if (const auto place = places_.find(setting); place != places_.end()) return place->second;
  const auto* number = std::get_if<std::int64_t>(&setting);
  return places_.empty() && number != nullptr ? std::optional(*number) : std::nullopt;
}

RecordedSpace::RecordedSpace(const Recording& recording) : recording_(recording) {
  check_widths(recording);
  for (std::size_t i = 0; i < recording.parameters.size(); ++i) codes_.emplace_back(recording, i);
  find_families();
  std::vector<std::pair<Candidate, std::size_t>> numbered;
  for (const RecordedTrial& trial : recording.trials) {
    const auto family = std::ranges::lower_bound(parameters_of_, parameters_set_in(trial));
    Candidate candidate{static_cast<std::size_t>(family - parameters_of_.begin()), {}};
    for (const std::size_t i : *family) candidate.point.push_back(codes_[i](trial.settings[i]).value());
    candidate.point.push_back(0);
    numbered.emplace_back(std::move(candidate), numbered.size());
  }
  std::ranges::sort(numbered);
  for (auto& [candidate, row] : numbered) {
    if (!points_.empty() && candidate <= points_.back())
      candidate.point.back() = points_.back().point.back() + 1;
    for (std::size_t i = 0; i < candidate.point.size(); ++i) {
      std::vector<std::int64_t>& values = families_[candidate.family].axes[i].values;
      const auto place = std::ranges::lower_bound(values, candidate.point[i]);
      if (place == values.end() || *place != candidate.point[i]) values.insert(place, candidate.point[i]);
    }
    points_.push_back(std::move(candidate));
    rows_.push_back(row);
  }
}

// Rows that set the same parameters are one family.
void RecordedSpace::find_families() {
  std::set<std::vector<std::size_t>> sets;
  for (const RecordedTrial& trial : recording_.trials) {
    sets.insert(parameters_set_in(trial));
    if (sets.size() > most_families)
      refuse_file(recording_.name,
                  fmt::format("it has more than the limit of {} sets of parameters", most_families));
  }
  parameters_of_.assign(sets.begin(), sets.end());
  for (const std::vector<std::size_t>& parameters : parameters_of_) {
    Family& family = families_.emplace_back();
    for (const std::size_t i : parameters) family.axes.push_back({recording_.parameters[i], {}});
    family.axes.push_back({"(repeat)", {}});
  }
}

std::size_t RecordedSpace::row_of(const Candidate& candidate) const {
  return rows_[static_cast<std::size_t>(std::ranges::lower_bound(points_, candidate) - points_.begin())];
}

std::vector<std::optional<std::size_t>> RecordedSpace::columns_in(const Recording& other) const {
  std::vector<std::optional<std::size_t>> columns;
  for (const std::string& name : recording_.parameters) {
    auto found = std::ranges::find(other.parameters, name);
    if (found == other.parameters.end())
      found = std::ranges::find(other.parameters, plain_name(name), plain_name);
    columns.emplace_back();
    if (found != other.parameters.end()) columns.back() = found - other.parameters.begin();
  }
  if (std::ranges::none_of(columns, [](const auto& column) { return column.has_value(); }))
    refuse_file(other.name,
                fmt::format("it cannot be a prior for {}: they share no parameter", recording_.name));
  return columns;
}

Prior RecordedSpace::adopt(const Recording& other) const {
  check_widths(other);
  const std::vector<std::optional<std::size_t>> columns = columns_in(other);
  // With each axis that `other` lacks at its first value.
  const auto projected = [&](std::size_t family, const auto& code_on_axis) -> std::optional<Candidate> {
    Candidate candidate{family, {}};
    for (const Axis& axis : families_[family].axes) {
      const std::size_t i = candidate.point.size();
      const bool is_shared = i < parameters_of_[family].size() && columns[parameters_of_[family][i]];
      const std::optional<std::int64_t> code = is_shared ? code_on_axis(i) : axis.values.front();
      if (!code) return std::nullopt;
      candidate.point.push_back(*code);
    }
    return candidate;
  };
  CandidateMap<std::vector<const Candidate*>> twins;
  for (const Candidate& ours : points_) {
    auto& same = twins[*projected(ours.family, [&](std::size_t i) { return std::optional(ours.point[i]); })];
    if (same.size() < most_twins) same.push_back(&ours);
  }
  Prior prior;
  for (const RecordedTrial& trial : other.trials) {
    for (std::size_t family = 0; family < families_.size(); ++family) {
      const std::optional<Candidate> theirs = projected(family, [&](std::size_t i) {
        const std::size_t parameter = parameters_of_[family][i];
        return codes_[parameter](trial.settings[*columns[parameter]]);
      });
      if (!theirs) continue;
      const auto same = twins.find(*theirs);
      if (same == twins.end()) prior.push_back({*theirs, trial.value});
      for (std::size_t i = 0; same != twins.end() && i < same->second.size(); ++i)
        prior.push_back({*same->second[i], trial.value});
    }
  }
  std::ranges::stable_sort(prior, {}, &Observation::candidate);
  return prior;
}

}  // namespace kiln::detail
