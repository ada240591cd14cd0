#include "jit/tuner/trials.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/measure/gate.hpp"
#include "jit/measure/timing.hpp"
#include "jit/support/stopwatch.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t longest_failure = 4000;

}  // namespace

Trials::Trials(const Job& job, Rig& rig) : job_(job), rig_(rig) {}

const Trial& Trials::attempt(const Candidate& candidate) {
  Trial trial{candidate, {job_.kernel_of(candidate), job_.space.params(candidate)}};
  trial.record.code = job_.workshop.code_hash(job_.space, candidate);
  // A meter may tell apart what the device cannot.
  if (const auto same = by_code_.find(trial.record.code);
      same != by_code_.end() && same->second->passed() && job_.options().meters.empty()) {
    trial.record.time_us = same->second->record.time_us;
    trial.record.measurements = same->second->record.measurements;
    trial.record.score = same->second->record.score;
    job_.inform(fmt::format("{} {} has the same code as {}, and is not run", trial.record.kernel,
                            to_string(trial.record.params), to_string(same->second->record.params)));
  } else if (std::optional<Entrant> entrant = enter(trial)) {
    try {
      measure(trial, std::move(*entrant));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_variant) throw;
      fail(trial, error.what());
    }
  }
  return keep(std::move(trial));
}

const Trial& Trials::restore(const Candidate& candidate, TrialRecord record) {
  if (!record.score && record.failure.empty()) record.score = record.time_us;
  return keep({candidate, std::move(record)});
}

const Trial& Trials::keep(Trial trial) {
  Trial& kept = trials_.emplace_back(std::move(trial));
  if (kept.passed() && !kept.record.code.empty() && job_.options().meters.empty())
    kept.twin = !by_code_.try_emplace(kept.record.code, &kept).second;
  return kept;
}

std::optional<Entrant> Trials::enter(Trial& trial) {
  try {
    Entrant entrant{trial.candidate, job_.engine.load_built(job_.workshop, job_.space, trial.candidate),
                    find_measurement(trial.record.measurements, "error").value_or(0),
                    trial.record.time_us.value_or(0)};
    if (!trial.checked) {
      const Slot slot = Slot::to_work();
      entrant.nmse = rig_.check(entrant.runnable);
    }
    trial.checked = true;
    return entrant;
  } catch (const Error& error) {
    // Only a variant's own fault is held against it.
    if (error.kind() != ErrorKind::bad_variant) throw;
    fail(trial, error.what());
    return std::nullopt;
  }
}

void Trials::follow(Trial& trial) {
  if (!trial.record.score || !job_.engine.instruments().objective().is_least_time()) return;
  leaders_score_ = *trial.record.score;
  leader_ = enter(trial);
}

void Trials::measure(Trial& trial, Entrant entrant) {
  Instruments& instruments = job_.engine.instruments();
  const Slot slot = Slot::to_measure(job_.device());
  TrialTime time;
  if (job_.device().is_timed()) {
    time =
        time_trial(rig_, entrant.runnable,
                   leader_ ? std::optional(Runner{&leader_->runnable, leader_->estimate_us}) : std::nullopt);
    trial.record.time_us = entrant.estimate_us = time.us;
    ++timed_;
    disturbed_ += time.disturbed ? 1 : 0;
  }
  const Subject subject = subject_of(job_, rig_, entrant);
  const Stopwatch metering;
  if (instruments.can_rank()) trial.record.score = instruments.score(subject);
  trial.record.measurements = instruments.read(subject, trial.record.score, false);
  metering_seconds_ = metering.seconds();
  if (!trial.record.score || !instruments.objective().is_least_time()) return;

  if (time.ratio) trial.record.score = leaders_score_ * *time.ratio;
  if (!leader_ || *trial.record.score < leaders_score_) {
    leaders_score_ = *trial.record.score;
    leader_ = std::move(entrant);
  }
}

void Trials::fail(Trial& trial, const std::string& why) const {
  trial.record = {.kernel = trial.record.kernel,
                  .params = trial.record.params,
                  .failure = why.substr(0, longest_failure),
                  .crashed = is_fatal(why)};
  job_.engine.log(LogLevel::info, fmt::format("{} {}: {}", trial.record.kernel,
                                              to_string(trial.record.params), trial.record.failure));
}

Trial* Trials::find(const Candidate& candidate) {
  const auto found = std::ranges::find(trials_, candidate, &Trial::candidate);
  return found != trials_.end() ? &*found : nullptr;
}

std::vector<Trial*> Trials::ranked() {
  std::vector<Trial*> passed;
  for (Trial& trial : trials_) {
    if (trial.passed()) passed.push_back(&trial);
  }
  const Objective& objective = job_.engine.instruments().objective();
  std::ranges::stable_sort(
      passed, {}, [&](const Trial* trial) { return objective.loss(trial->record.score.value_or(0)); });
  return passed;
}

std::vector<TrialRecord> Trials::records() const {
  std::vector<TrialRecord> found;
  found.reserve(trials_.size());
  for (const Trial& trial : trials_) found.push_back(trial.record);
  return found;
}

}  // namespace kiln::detail
