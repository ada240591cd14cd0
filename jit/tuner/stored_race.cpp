#include "jit/tuner/stored_race.hpp"

#include <algorithm>
#include <cmath>

#include "jit/tuner/explain.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_raced = 8;
constexpr double stored_race_seconds = 0.2;

std::unique_ptr<Rig> rig_if_room(const Job& job, bool races) {
  try {
    return job.make_rig(races && job.device().is_timed());
  } catch (const Error& error) {
    job.warn_of_memory(error, "a stored variant, neither checked nor timed");
    return nullptr;
  }
}

// An interrupted search keeps its trials. A finished one whose binary is gone is whole again once a compiler
// has built that.
bool outlasts_a_race(const Stored& stored, const Record& earlier) {
  if (earlier.unfinished) return true;
  if (earlier.space_hash.empty() || !stored.is_up_to_date(earlier)) return false;
  const Job& job = stored.job();
  const std::optional<Candidate> winner = job.space.find(earlier.kernel, earlier.params);
  return winner && earlier.contract_hash == job.workshop.contract_hash(*winner, job.key.target);
}

Record remember(const Stored& stored, Record record, const Verdict& verdict) {
  const Job& job = stored.job();
  // A contract is hashed with the limits of the target that the record's key names.
  if (const auto candidate = job.space.find(record.kernel, record.params))
    record.contract_hash = job.workshop.contract_hash(*candidate, job.key.target);
  record.key = job.key;
  if (stored.source_changed(record)) {
    job.warn("its binary was built from other kernel sources, and serves since it matches the reference");
    record.source_hash = job.workshop.source_hash();
  }
  verdict.write_to(record);
  record.space_hash.clear();  // no search stands behind it, so a tuner that can compile will make one
  record.seconds_spent = 0;
  record.exhausted = false;
  record.unfinished = false;
  record.why = "stored binaries had not been raced on this device";
  record.trials = {{record.kernel, record.params, record.time_us, {}, record.measurements}};
  if (const auto earlier = job.engine.store().find_record(job.key);
      earlier && outlasts_a_race(stored, *earlier))
    return record;
  if (stored.in_bundle(record))
    job.engine.store().put_binary(record.binary, job.engine.bundled().binaries.at(record.binary));
  job.engine.store().put_record(record);
  return record;
}

// No binary is used on a model of device before it has matched the reference there.
std::optional<Winner> choose_stored(Stored& stored, std::vector<Record> records, bool races) {
  const Job& job = stored.job();
  std::set<std::string> seen = stored.those_set_aside();
  std::erase_if(records, [&](const Record& record) {
    return record.kernel.empty() || !stored.may_serve(record) || !seen.insert(record.binary).second;
  });
  if (records.empty()) return std::nullopt;
  std::ranges::stable_partition(records,
                                [&](const Record& record) { return record.key.target == job.key.target; });
  const std::vector<Candidate> defaults = job.space.defaults();
  const std::unique_ptr<Rig> rig = rig_if_room(job, races);
  std::vector<Entrant> entrants;
  std::vector<Record> entered;
  for (const Record& record : records) {
    if (entrants.size() == most_raced) break;
    try {
      Entrant entrant = stored.load(record);
      const Slot slot = Slot::to_work();
      if (rig) entrant.nmse = rig->check(entrant.runnable);
      if (!rig || !races)
        return job.unmeasured(entrant.runnable, record.kernel, record.params, stored.origin_of(record));
      entrant.is_default = !defaults.empty() && entrant.candidate == defaults.front();
      entrants.push_back(std::move(entrant));
      entered.push_back(record);
    } catch (const Error& error) {
      stored.set_aside(record, error);
    }
  }
  if (entrants.empty()) return std::nullopt;
  Verdict verdict;
  try {
    verdict = hold_contest(job, *rig, entrants, stored_race_seconds);
  } catch (const Error& error) {
    for (const Record& record : entered) stored.set_aside(record, error);
    return std::nullopt;
  }
  const Record& won = entered[verdict.winner];
  return Winner{entrants[verdict.winner].runnable, remember(stored, won, verdict), stored.origin_of(won)};
}

}  // namespace

std::optional<Winner> race_stored(Stored& stored, std::vector<Record> records) {
  return choose_stored(stored, std::move(records), stored.job().options().tune);
}

std::optional<Winner> first_sound(Stored& stored, std::vector<Record> records) {
  return choose_stored(stored, std::move(records), false);
}

std::optional<Winner> race_borrowed(Stored& stored) {
  const Job& job = stored.job();
  std::vector<Record> records = stored.bundled();
  std::ranges::move(job.engine.store().find_related(job.key), std::back_inserter(records));
  std::ranges::stable_sort(records, {}, [&](const Record& record) {
    return std::abs(std::log(static_cast<double>(record.key.extent) / static_cast<double>(job.key.extent)));
  });
  std::optional<Winner> winner = race_stored(stored, records);
  if (winner) {
    job.warn("using a binary that was not built for just this case, which may be slower: " +
             job.engine.why_no_compiler() + "." + why_not_bundled(stored));
  }
  return winner;
}

}  // namespace kiln::detail
