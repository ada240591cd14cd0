#include "jit/tuner/contest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/measure/gate.hpp"
#include "jit/measure/race.hpp"
#include "jit/measure/statistics.hpp"
#include "jit/support/stopwatch.hpp"

namespace kiln::detail {
namespace {

constexpr double near_tie = 0.003;
constexpr double notable_spoiled_share = 0.1;
constexpr double notable_spread = 0.25;

class Contest {
 public:
  Contest(const Job& job, Rig& rig, std::vector<Entrant>& entrants)
      : job_(job), instruments_(job.engine.instruments()), rig_(rig), entrants_(entrants) {}

  Verdict hold(double seconds) {
    const Slot slot = Slot::to_measure(job_.device());
    const bool timed = job_.device().is_timed();
    each_standing([&](Entrant& entrant) {
      if (timed && entrant.estimate_us == 0) entrant.estimate_us = time_trial(rig_, entrant.runnable, {}).us;
    });
    std::vector<std::size_t> field = standing();
    std::optional<double> score;
    if (instruments_.can_rank() && !instruments_.objective().is_least_time()) {
      score = compare_scores(seconds);
      std::erase_if(field, [&](std::size_t i) { return i != verdict_.winner && !entrants_[i].is_default; });
    }
    if (timed) run_race(field, score ? 0 : seconds, !score);

    Entrant& winner = entrants_[verdict_.winner];
    winner.estimate_us = verdict_.time_us.value_or(0);
    verdict_.nmse = winner.nmse;
    if (winner.failure.empty()) {
      guarded(winner, [&] {
        verdict_.measurements = instruments_.read(subject_of(job_, rig_, winner), score, seconds > 0.5);
      });
    }
    return verdict_;
  }

  // Throws bad_variant if there are none.
  [[nodiscard]] std::vector<std::size_t> standing() const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < entrants_.size(); ++i) {
      if (entrants_[i].failure.empty()) found.push_back(i);
    }
    if (found.empty()) throw Error(ErrorKind::bad_variant, entrants_.front().failure);
    return found;
  }

 private:
  static void guarded(Entrant& entrant, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_variant) throw;
      entrant.failure = error.what();
    }
  }

  void each_standing(const auto& work) {
    for (const std::size_t i : standing()) guarded(entrants_[i], [&] { work(entrants_[i]); });
    verdict_.winner = standing().front();
  }

  // `value` gives an entrant's objective, and `against_default` the figure that the margin applies to.
  void choose(const std::vector<std::size_t>& field, const auto& value, const auto& against_default) {
    const Objective& objective = instruments_.objective();
    const std::size_t best =
        std::ranges::min(field, {}, [&](std::size_t i) { return objective.loss(value(i)); });
    std::size_t& winner = verdict_.winner = best;
    for (const std::size_t i : field) {
      if (!objective.beats(value(best), value(i), near_tie) &&
          entrants_[i].candidate < entrants_[winner].candidate)
        winner = i;
    }
    for (const std::size_t i : field) {
      if (entrants_[i].is_default &&
          !objective.beats(against_default(winner), against_default(i), job_.options().margin)) {
        winner = i;
      }
    }
  }

  // Returns the winner's.
  double compare_scores(double seconds) {
    std::vector<std::vector<double>> scores(entrants_.size());
    const Stopwatch clock;
    for (int round = 0; round < job_.options().timed_runs && (round == 0 || clock.seconds() < seconds);
         ++round) {
      each_standing([&](Entrant& entrant) {
        if (job_.device().is_timed())
          entrant.estimate_us = rig_.time(entrant.runnable, launches_for(entrant.estimate_us)).us;
        scores[&entrant - entrants_.data()].push_back(instruments_.score(subject_of(job_, rig_, entrant)));
      });
    }
    const auto score = [&](std::size_t i) { return median(scores[i]); };
    choose(standing(), score, score);
    return score(verdict_.winner);
  }

  void run_race(std::vector<std::size_t> field, double seconds, bool decides) {
    RaceRules rules{job_.options().warmup_runs, job_.options().timed_runs, seconds};
    std::vector<Runner> runners;
    for (const std::size_t i : field) {
      if (entrants_[i].is_default) rules.kept.push_back(runners.size());
      if (!decides && i == verdict_.winner) rules.kept.push_back(runners.size());
      runners.push_back({&entrants_[i].runnable, entrants_[i].estimate_us});
    }
    instruments_.throttling();
    const RaceResult result = race(rig_, runners, rules);
    std::vector<Placing> placings(entrants_.size());
    for (std::size_t place = 0; place < field.size(); ++place) {
      placings[field[place]] = result.placings[place];
      entrants_[field[place]].failure = result.placings[place].failure;
    }
    std::erase_if(field, [&](std::size_t i) { return !placings[i].failure.empty(); });
    std::vector<std::size_t> finishers = field;
    std::erase_if(finishers, [&](std::size_t i) { return !placings[i].finished; });
    if (decides && !finishers.empty()) {
      choose(
          finishers, [&](std::size_t i) { return placings[i].ratio; },
          [&](std::size_t i) { return placings[i].median_us; });
    }
    const Placing& won = placings[verdict_.winner];
    if (!won.finished) return;
    for (const std::size_t i : field) {
      entrants_[i].ratio = placings[i].ratio / won.ratio;
      if (entrants_[i].is_default) verdict_.default_us = placings[i].median_us;
    }
    verdict_.time_us = won.median_us;
    verdict_.spread = won.spread;
    take_notes(result);
  }

  void take_notes(const RaceResult& result) {
    verdict_.disturbed = result.disturbed;
    if (result.disturbed || result.spoiled_runs > notable_spoiled_share * result.runs) {
      verdict_.notes.push_back(fmt::format(
          "the device was busy: other work interrupted {} of {} timed runs{}", result.spoiled_runs,
          result.runs, result.disturbed ? ", so these times are too long" : ", which are left out"));
    }
    if (const std::optional<std::string> why = instruments_.throttling())
      verdict_.notes.push_back("the device was throttled: " + *why);
    if (verdict_.notes.empty() && verdict_.spread > notable_spread) {
      verdict_.notes.push_back(fmt::format(
          "the device may have been busy: the winner's runs spread over {:.0f}%", 100 * *verdict_.spread));
    }
  }

  const Job& job_;
  Instruments& instruments_;
  Rig& rig_;
  std::vector<Entrant>& entrants_;
  Verdict verdict_;
};

}  // namespace

void Verdict::write_to(Record& record) const {
  record.time_us = time_us;
  record.default_us = default_us;
  record.spread = spread;
  record.nmse = nmse;
  record.measurements = measurements;
  record.notes = notes;
  record.disturbed = disturbed ? 1 : 0;
}

Subject subject_of(const Job& job, Rig& rig, const Entrant& entrant) {
  const Cost cost = job.workshop.task().cost(job.key.extent);
  return {.kernel = job.kernel_of(entrant.candidate),
          .params = job.space.params(entrant.candidate),
          .time_us = job.device().is_timed() ? std::optional(entrant.estimate_us) : std::nullopt,
          .nmse = entrant.nmse,
          .bytes = cost.bytes,
          .flops = cost.flops,
          .launch = [&rig, &entrant](int launches) {
            if (launches > 0) rig.time(entrant.runnable, launches);
          }};
}

// A leader that falls may have put others out of the race, so it is then run again.
Verdict hold_contest(const Job& job, Rig& rig, std::vector<Entrant>& entrants, double seconds) {
  for (;; seconds /= 2) {
    Contest contest(job, rig, entrants);
    const std::size_t before = contest.standing().size();
    Verdict verdict = contest.hold(seconds);
    if (contest.standing().size() != before) continue;
    for (const std::string& note : verdict.notes) verdict.disturbed ? job.warn(note) : job.inform(note);
    return verdict;
  }
}

}  // namespace kiln::detail
