#include "jit/tuner/ledger.hpp"

#include <algorithm>
#include <utility>

namespace kiln::detail {
namespace {

constexpr double work_per_saving = 4;

}  // namespace

Ledger::Ledger(const Job& job, const std::optional<Record>& earlier, std::string why)
    : job_(job), earlier_(earlier), why_(std::move(why)) {}

// A variant that was compiled in a batch has no binary to store yet; whoever follows the record builds it.
Record Ledger::with_winner(const Candidate& winner) {
  Record record = job_.workshop.record(job_.space, winner, *job_.engine.compiler());
  const Binary& binary = job_.workshop.binary(winner);
  if (binary.key == record.binary && std::exchange(stored_binary_, binary.key) != binary.key)
    job_.engine.store().put_binary(binary.key, binary.bytes);
  record.key = job_.key;
  record.why = why_;
  return record;
}

// Where locks do not work, two processes may tune one problem.
bool Ledger::finished_elsewhere() const {
  const std::optional<Record> present = job_.engine.store().find_record(job_.key);
  return present && !present->unfinished && present != earlier_;
}

void Ledger::save_progress(Trials& trials, const Effort& effort, bool urgent) {
  if (trials.all().size() == saved_trials_) return;
  if (!urgent && since_saved_.seconds() < work_per_saving * saving_seconds_) return;
  const Stopwatch clock;
  std::vector<Trial*> ranked = trials.ranked();
  std::erase_if(ranked, [](const Trial* trial) { return !trial->checked; });
  const bool keeps_winner = earlier_ && !earlier_->kernel.empty() &&
                            job_.workshop.is_current(*earlier_, *job_.engine.compiler()) &&
                            (earlier_->spread || ranked.empty());
  const bool any_crash =
      std::ranges::any_of(trials.all(), [](const Trial& trial) { return trial.record.crashed; });
  if ((ranked.empty() && !keeps_winner && !any_crash) || finished_elsewhere()) return;

  Record record;
  if (keeps_winner) {
    record = *earlier_;
    // Its race settles nothing about a space that was never searched.
    if (record.space_hash != job_.workshop.space_hash()) record.spread.reset();
  } else if (ranked.empty()) {
    record = {.key = job_.key,
              .compiler = job_.engine.compiler()->identity(),
              .source_hash = job_.workshop.source_hash()};
  } else {
    record = with_winner(ranked.front()->candidate);
    record.time_us = ranked.front()->record.time_us;
    record.measurements = ranked.front()->record.measurements;
    record.nmse = find_measurement(record.measurements, "error");
  }
  record.space_hash = job_.workshop.space_hash();
  record.seconds_spent = effort.spent();
  record.exhausted = false;
  record.unfinished = true;
  record.trials = trials.records();
  job_.engine.store().put_record(record);
  saved_trials_ = trials.all().size();
  saving_seconds_ = clock.seconds();
  since_saved_ = {};
}

Record Ledger::close(const Champion& champion, const Trials& trials, double seconds_spent, bool exhausted) {
  Record record = with_winner(champion.entrant.candidate);
  champion.verdict.write_to(record);
  record.seconds_spent = seconds_spent;
  record.exhausted = exhausted;
  record.trials = trials.records();
  if (record.disturbed != 0 && earlier_) record.disturbed += earlier_->disturbed;
  // With its binaries, a disturbed search can be timed again with no compiling.
  for (std::size_t i = 0; i < record.trials.size(); ++i) {
    const Trial& trial = trials.all()[i];
    if (record.disturbed == 0) record.trials[i].binary.clear();
    if (record.disturbed == 0 || !trial.passed() || !job_.workshop.has(trial.candidate)) continue;
    const Binary& binary = job_.workshop.binary(trial.candidate);
    if (binary.key.empty()) continue;
    record.trials[i].binary = binary.key;
    job_.engine.store().put_binary(binary.key, binary.bytes);
  }
  job_.engine.store().put_record(record);
  return record;
}

}  // namespace kiln::detail
