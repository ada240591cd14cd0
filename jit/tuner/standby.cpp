#include "jit/tuner/standby.hpp"

#include "jit/cache/record_set.hpp"
#include "jit/tuner/fallback.hpp"
#include "jit/tuner/resolve.hpp"
#include "jit/tuner/stored_race.hpp"
#include "jit/tuner/transfer.hpp"

namespace kiln::detail {
namespace {

// An unfinished search's winner may have no binary yet.
std::optional<Standby> stored_standby(Stored& stored) {
  const Job& job = stored.job();
  for (const Record& record : stored.bundled()) {
    if (record.key != job.key || stored.source_changed(record)) continue;
    if (auto winner = stored.serve(record)) return Standby{std::move(*winner), true};
  }
  const std::optional<Record> cached = job.engine.store().find_record(job.key);
  if (!cached || !is_settled(*cached) || !stored.is_up_to_date(*cached)) return std::nullopt;
  std::optional<Winner> winner = stored.serve(*cached);
  if (!winner) return std::nullopt;
  const bool may_want_more = job.options().budget_s || job.options().trials || cached->disturbed != 0;
  return Standby{std::move(*winner), !may_want_more};
}

std::optional<Winner> checked_default(const Job& job) {
  if (job.engine.compiler() == nullptr) return std::nullopt;
  try {
    Winner winner = nearest_winner(job);
    winner.origin = Origin::default_variant;
    winner.record.notes.clear();
    return winner;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::invalid_input) throw;
    return std::nullopt;  // resolve() has a way round each of the others, or a message
  }
}

}  // namespace

Standby find_standby(const Job& job) {
  Stored stored(job);
  try {
    if (std::optional<Standby> standby = stored_standby(stored)) {
      if (standby->is_final) ++job.engine.tally().hits;
      return std::move(*standby);
    }
    if (std::optional<Winner> winner = built_in_winner(job)) return {std::move(*winner)};
    if (std::optional<Winner> winner = first_sound(stored, stored.candidates())) return {std::move(*winner)};
  } catch (const Error& error) {
    if (!job.can_do_without(error)) throw;
    if (std::optional<Winner> winner = built_in_winner(job)) return {std::move(*winner)};
  }
  if (std::optional<Winner> winner = checked_default(job)) return {std::move(*winner)};
  return {resolve(job.engine, job.workshop, job.key.extent), true};
}

}  // namespace kiln::detail
