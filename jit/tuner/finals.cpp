#include "jit/tuner/finals.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/measure/timing.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_by_time = 10;
constexpr std::size_t most_by_other_objectives = 4;
constexpr double finalist_within = 0.2;  // of the best trial's score

// The best few for which there is time, and the seeded ones. Those of an earlier run need compiling again.
std::vector<Trial*> finalists(const Job& job, Trials& trials, const std::vector<Candidate>& seeded,
                              double seconds) {
  const Objective& objective = job.engine.instruments().objective();
  const std::size_t most = objective.is_least_time() ? most_by_time : most_by_other_objectives;
  std::size_t may_compile = Workshop::jobs();
  std::vector<Trial*> chosen;
  for (Trial* trial : trials.ranked()) {
    const bool is_seeded = std::ranges::count(seeded, trial->candidate) != 0;
    const bool needs_compiling = !job.workshop.has(trial->candidate);
    const double cost =
        seconds_per_entrant(job.options(), trial->record.time_us.value_or(0)) + trials.metering_seconds();
    if (!chosen.empty() && !is_seeded) {
      const bool is_close = trial->record.score && !objective.beats(*chosen.front()->record.score,
                                                                    *trial->record.score, finalist_within);
      if (!is_close || trial->twin || chosen.size() >= most || cost > seconds ||
          (needs_compiling && may_compile == 0)) {
        continue;
      }
    }
    if (needs_compiling && may_compile > 0) --may_compile;
    seconds -= cost;
    chosen.push_back(trial);
  }
  return chosen;
}

[[noreturn]] void give_up(const Job& job, const Trials& trials) {
  const TrialRecord& first = trials.all().front().record;
  throw Error(ErrorKind::failed,
              fmt::format("{}: all {} variants that were tried failed. The first, {} {}: {}", job.problem(),
                          trials.all().size(), first.kernel, to_string(first.params), first.failure));
}

std::vector<Entrant> enter_all(const Job& job, Trials& trials, const std::vector<Trial*>& chosen,
                               const Candidate& standard) {
  std::vector<Candidate> unbuilt;
  for (const Trial* trial : chosen) {
    if (!job.workshop.has(trial->candidate)) unbuilt.push_back(trial->candidate);
  }
  job.engine.build(job.workshop, unbuilt);
  std::vector<Entrant> entrants;
  for (Trial* trial : chosen) {
    if (std::optional<Entrant> entrant = trials.enter(*trial)) {
      entrant->is_default = entrant->candidate == standard;
      entrants.push_back(std::move(*entrant));
    }
  }
  return entrants;
}

// The race has measured them better than their trials did, which a later search should know.
void learn(const Job& job, Trials& trials, const std::vector<Entrant>& entrants, const Verdict* verdict) {
  const bool by_time = verdict != nullptr && job.engine.instruments().objective().is_least_time();
  const double base =
      by_time ? trials.find(entrants[verdict->winner].candidate)->record.score.value_or(0) : 0;
  for (const Entrant& entrant : entrants) {
    Trial& trial = *trials.find(entrant.candidate);
    if (!entrant.failure.empty()) {
      trials.fail(trial, entrant.failure);
    } else if (by_time && entrant.ratio) {
      trial.record.score = base * *entrant.ratio;
    }
  }
}

// It may have been compiled in a batch, and only a binary of its own is stored.
bool stands_alone(const Job& job, Trials& trials, Entrant& winner) {
  const std::string raced = job.workshop.code_hash(job.space, winner.candidate);
  job.engine.build(job.workshop, {&winner.candidate, 1});
  Trial& trial = *trials.find(winner.candidate);
  trial.checked = job.workshop.code_hash(job.space, winner.candidate) == raced;
  std::optional<Entrant> alone = trials.enter(trial);
  if (alone && alone->runnable.image->key != winner.runnable.image->key) winner.runnable = alone->runnable;
  return alone.has_value();
}

}  // namespace

double seconds_per_entrant(const Options& options, double launch_us) {
  return (options.warmup_runs + options.timed_runs) * run_seconds(launch_us);
}

Champion run_finals(const Job& job, Rig& rig, Trials& trials, const std::vector<Candidate>& seeded,
                    const Effort& effort) {
  while (true) {
    const double allowed = std::max(effort.race_seconds(), effort.budget_s() - effort.spent());
    const std::vector<Trial*> chosen = finalists(job, trials, seeded, allowed);
    if (chosen.empty()) give_up(job, trials);
    std::vector<Entrant> entrants = enter_all(job, trials, chosen, seeded.front());
    if (entrants.size() < chosen.size()) continue;
    try {
      const Verdict verdict = hold_contest(job, rig, entrants, effort.race_seconds());
      learn(job, trials, entrants, &verdict);
      if (stands_alone(job, trials, entrants[verdict.winner])) return {entrants[verdict.winner], verdict};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_variant) throw;
      learn(job, trials, entrants, nullptr);
    }
  }
}

}  // namespace kiln::detail
