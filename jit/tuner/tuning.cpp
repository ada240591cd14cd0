#include "jit/tuner/tuning.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "jit/cache/record_set.hpp"
#include "jit/tuner/ledger.hpp"
#include "jit/tuner/supply.hpp"
#include "jit/tuner/transfer.hpp"

namespace kiln::detail {
namespace {

// Limits do not end a search that has no correct variant yet, but this many failures do.
constexpr std::size_t hopeless_failures = 16;
constexpr std::size_t most_transferred_starts = 2;
// A device may look idle and still spoil every race.
constexpr std::int64_t most_retimings = 3;

bool asks_for_more(const Options& options, const Record& record) {
  if (!options.budget_s && !options.trials) return !is_settled(record);
  if (record.unfinished || record.exhausted) return record.unfinished;
  return record.seconds_spent < options.budget_s.value_or(Effort::unlimited) &&
         std::cmp_less(record.trials.size(), options.trials.value_or(std::numeric_limits<int>::max()));
}

bool may_be_retimed(const Record& record) {
  return record.disturbed > 0 && record.disturbed <= most_retimings;
}

class Tuning {
 public:
  Tuning(const Job& job, const std::optional<Record>& earlier, std::string why)
      : job_(job),
        options_(job.options()),
        earlier_(earlier),
        effort_(options_),
        defaults_(require_defaults(job.workshop.task(), job.space)),
        // On the CPU each run tells whether it was disturbed.
        other_load_(job.device().is_asynchronous() ? job.engine.instruments().other_load() : std::nullopt),
        rig_(job.make_rig(job.device().is_timed())),
        trials_(job, *rig_),
        ledger_(job, earlier, std::move(why)),
        seeded_{defaults_.front()},
        search_(job.space, setup()),
        supply_(job, search_) {}

  Winner run() {
    if (earlier_ && explores() && job_.workshop.is_current(*earlier_, *job_.engine.compiler()))
      resume(*earlier_);
    const std::size_t resumed = trials_.all().size();
    try {
      if (!only_retimes_) explore();
      return finish();
    } catch (...) {
      if (trials_.all().size() > resumed) ledger_.save_progress(trials_, effort_, true);
      throw;
    }
  }

 private:
  [[nodiscard]] bool can_rank() const { return job_.engine.instruments().can_rank(); }
  // A plain kernel comes to the emulator to have its variants checked.
  [[nodiscard]] bool explores() const { return can_rank() || job_.workshop.is_plain(); }

  [[nodiscard]] std::vector<Candidate> advised_start() const {
    if (!options_.first_kernel || !job_.device().is_timed() || effort_.trials_left() < 2 ||
        effort_.budget_s() == 0)
      return {};
    const std::string name = options_.first_kernel(job_.workshop.task(), job_.key.extent,
                                                   job_.device().info(), job_.space.limits());
    std::vector<Candidate> named = defaults_;
    std::erase_if(named, [&](const Candidate& candidate) { return job_.kernel_of(candidate) != name; });
    return named;
  }

  // An outdated record of this very problem is its own nearest neighbour.
  [[nodiscard]] SearchSetup setup() const {
    SearchSetup made{options_.strategy, options_.own_strategy, options_.seed, options_.maximize,
                     advised_start()};
    made.starts.push_back(defaults_.front());
    if (can_rank()) {
      std::vector<Record> neighbours = neighbours_of(job_);
      std::vector<Candidate> winners = winners_of(job_, neighbours);
      winners.resize(std::min(winners.size(), most_transferred_starts));
      std::ranges::move(winners, std::back_inserter(made.starts));
      std::erase_if(neighbours, [&](const Record& record) {
        return record.key == job_.key && job_.workshop.is_current(record, *job_.engine.compiler());
      });
      made.priors = priors_of(job_, neighbours);
    }
    made.starts.insert(made.starts.end(), defaults_.begin(), defaults_.end());
    return made;
  }

  [[nodiscard]] bool fetch(const Candidate& candidate) const {
    return job_.workshop.fetch(job_.engine.store(), *job_.engine.compiler(), candidate);
  }

  void resume(const Record& earlier) {
    // Where no more is asked for, wants_more() has just found the device idle.
    const bool same_effort = !asks_for_more(options_, earlier);
    const bool retimes = may_be_retimed(earlier) && (same_effort || !job_.engine.instruments().other_load());
    if (retimes) job_.inform("its times were taken on a busy device; taking them again");
    old_times_spoiled_ = earlier.disturbed != 0 && !retimes;
    for (const TrialRecord& old : earlier.trials) {
      const auto candidate = job_.space.find(old.kernel, old.params);
      if (!candidate || !job_.space.fits(*candidate) || trials_.find(*candidate) != nullptr) continue;
      const bool passed = old.failure.empty();
      // The journal knows under which limit a variant hung.
      const bool crashed_for_good = old.crashed && !old.failure.starts_with(hung);
      if (passed && retimes && fetch(*candidate)) {
        report(trials_.attempt(*candidate));
      } else if (passed || crashed_for_good || (retimes && same_effort)) {
        // Other failures may have been the machine's, so they get another try.
        report(trials_.restore(*candidate, old));
      }
    }
    const auto old_winner = job_.space.find(earlier.kernel, earlier.params);
    if (Trial* trial = old_winner ? trials_.find(*old_winner) : nullptr;
        trial != nullptr && trial->passed()) {
      seeded_.push_back(*old_winner);
      if (!retimes && fetch(*old_winner)) trials_.follow(*trial);
    }
    // A changed space has new points to try, whatever the old one cost.
    if (earlier.space_hash != job_.workshop.space_hash()) return;
    only_retimes_ = retimes && same_effort && fastest_us_;
    if (!only_retimes_) effort_.add_earlier(earlier.seconds_spent, trials_.all().size());
  }

  void report(const Trial& trial) {
    search_.report(trial.candidate, trial.record.score);
    if (!trial.passed()) return;
    const double time_us = trial.record.time_us.value_or(0);
    fastest_us_ = std::min(fastest_us_.value_or(time_us), time_us);
    if (trial.candidate == defaults_.front()) default_us_ = time_us;
  }

  void explore() {
    while (fastest_us_ ? explores() : trials_.all().size() < hopeless_failures) {
      const double least_race_s = seconds_per_entrant(options_, fastest_us_.value_or(0)) +
                                  seconds_per_entrant(options_, default_us_) + 2 * trials_.metering_seconds();
      const bool needed = !fastest_us_ || trials_.find(defaults_.front()) == nullptr;
      const auto candidate =
          supply_.next({effort_.trials_left(), effort_.seconds_left(least_race_s)}, needed);
      if (!candidate) break;
      report(trials_.attempt(*candidate));
      effort_.add_trial();
      if (explores()) ledger_.save_progress(trials_, effort_, trials_.all().back().record.crashed);
      report_progress(std::min(0.99, effort_.fraction()));
    }
  }

  Winner finish() {
    // A caller's strategy may stop with points left.
    const bool tried_all = supply_.is_exhausted() && !options_.own_strategy;
    const bool exhausted = only_retimes_ ? earlier_->exhausted : tried_all || !explores();
    const bool out_of_time =
        !exhausted && effort_.trials_left() > 0 && effort_.budget_s() != Effort::unlimited;
    Champion champion = run_finals(job_, *rig_, trials_, seeded_, effort_);
    Verdict& verdict = champion.verdict;
    if (!verdict.disturbed && (other_load_ || old_times_spoiled_ || trials_.were_disturbed())) {
      verdict.disturbed = true;
      verdict.notes.push_back("the device was busy: " +
                              other_load_.value_or("other work interrupted many trials"));
      job_.warn(verdict.notes.back());
    }
    double spent = out_of_time ? std::max(effort_.spent(), effort_.budget_s()) : effort_.spent();
    if (only_retimes_) spent = earlier_->seconds_spent;
    Record record = ledger_.close(champion, trials_, spent, exhausted);
    report_progress(1);
    return {champion.entrant.runnable, std::move(record), only_retimes_ ? Origin::cache : Origin::tuned};
  }

  void report_progress(double fraction) const {
    if (options_.progress)
      options_.progress({job_.problem(), fraction, static_cast<int>(trials_.all().size())});
  }

  const Job& job_;
  const Options& options_;
  const std::optional<Record>& earlier_;
  Effort effort_;
  std::vector<Candidate> defaults_;
  std::optional<std::string> other_load_;
  std::unique_ptr<Rig> rig_;
  Trials trials_;
  Ledger ledger_;
  std::vector<Candidate> seeded_;
  Search search_;
  Supply supply_;
  std::optional<double> fastest_us_;  // set once a variant has passed
  double default_us_ = 0;
  bool only_retimes_ = false;
  bool old_times_spoiled_ = false;
};

}  // namespace

bool wants_more(const Job& job, const Record& record) {
  const bool searched = !record.space_hash.empty();
  if (!job.options().tune || !searched) return false;
  const bool asked = asks_for_more(job.options(), record);
  if ((!asked && !may_be_retimed(record)) || job.engine.compiler() == nullptr) return false;
  return asked || !job.engine.instruments().other_load();
}

Winner tune(const Job& job, const std::optional<Record>& earlier, std::string why) {
  if (!job.options().tune || job.workshop.task().extent.max == 0) return nearest_winner(job);
  const Stopwatch clock;
  Winner winner = Tuning(job, earlier, std::move(why)).run();
  job.engine.tally().tuning_seconds += clock.seconds();
  return winner;
}

}  // namespace kiln::detail
