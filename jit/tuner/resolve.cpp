#include "jit/tuner/resolve.hpp"

#include <fmt/core.h>

#include "jit/support/stop.hpp"
#include "jit/tuner/explain.hpp"
#include "jit/tuner/fallback.hpp"
#include "jit/tuner/stored_race.hpp"
#include "jit/tuner/transfer.hpp"

namespace kiln::detail {
namespace {

// What serves with no measuring; else the cache's record, if any, for a search to go on from.
struct Lookup {
  std::optional<Winner> winner;
  std::optional<Record> cached = {};
  bool goes_on = false;  // the record's trials hold, but its search is not over, or its space has changed
};

// A search that another process has only just ended is not timed again, even if those waiting disturbed it.
Lookup look_up(Stored& stored, bool just_tuned = false) {
  const Job& job = stored.job();
  for (const Record& record : stored.bundled()) {
    if (record.key != job.key || stored.source_changed(record)) continue;
    if (auto winner = stored.serve(record)) return {std::move(winner)};
  }
  Lookup found{std::nullopt, job.engine.store().find_record(job.key)};
  if (!found.cached) return found;
  if (!stored.is_up_to_date(*found.cached)) {
    found.goes_on = stored.can_resume(*found.cached);
    return found;
  }
  Record judged = *found.cached;
  if (just_tuned) judged.disturbed = 0;
  found.goes_on = wants_more(job, judged);
  if (!found.goes_on) found.winner = stored.serve(*found.cached);
  return found;
}

// Throws `error` unless it is lack of memory. A winner of these sources has matched the reference here,
// whatever else has outdated it.
Winner for_lack_of_room(Stored& stored, const Error& error) {
  if (error.kind() != ErrorKind::out_of_memory) throw error;
  const Job& job = stored.job();
  const std::optional<Record> cached = job.engine.store().find_record(job.key);
  std::optional<Winner> winner =
      cached && !stored.source_changed(*cached) ? stored.serve(*cached) : std::nullopt;
  job.warn_of_memory(error, winner ? "the stored winner" : "a default variant, neither checked nor timed");
  if (!winner) winner = built_in_winner(job);
  return winner ? *winner : compiled_default(job);
}

Winner searched(Stored& stored, const Lookup& found) {
  const Job& job = stored.job();
  if (const std::string misfit = why_not_bundled(stored); !misfit.empty() && !found.goes_on)
    job.warn("compiling it here." + misfit);
  const std::string why = job.options().tune ? why_tuning(stored, found.cached).why : "";
  if (!why.empty()) job.inform("tuning, as " + why);
  try {
    return tune(job, found.cached, why);
  } catch (const Error& error) {
    return for_lack_of_room(stored, error);
  }
}

std::optional<Winner> while_another_tunes(Stored& stored, const Lookup& found) {
  const Job& job = stored.job();
  job.warn(fmt::format(
      "another process is still tuning it after {} s; using the best variant so far, or the default",
      job.options().wait_s));
  if (auto winner = found.goes_on ? stored.serve(*found.cached) : std::nullopt) return winner;
  if (auto winner = first_sound(stored, stored.candidates())) return winner;
  if (job.engine.compiler() == nullptr) return std::nullopt;
  try {
    return nearest_winner(job);
  } catch (const Error& error) {
    return for_lack_of_room(stored, error);
  }
}

std::optional<Winner> stored_or_searched(Stored& stored) {
  const Job& job = stored.job();
  Lookup found = look_up(stored);
  if (found.winner) return found.winner;
  const std::vector<Record> candidates = stored.candidates();
  if (candidates.empty() && job.engine.compiler() == nullptr) return std::nullopt;

  Turn turn;
  if (job.options().tune) {
    turn = job.engine.store().take_turn(job.key, job.options().wait_s, stop_requested);
    throw_if_stopped();
    found = look_up(stored, turn.waited());
    if (found.winner) return found.winner;
    if (!turn.is_mine()) return while_another_tunes(stored, found);
  }
  if (auto winner = found.goes_on ? std::nullopt : race_stored(stored, candidates)) return winner;
  return job.engine.compiler() != nullptr ? std::optional(searched(stored, found)) : std::nullopt;
}

Winner find_winner(const Job& job) {
  Stored stored(job);
  std::optional<Winner> winner;
  const auto attempt = [&](const auto& step) {
    try {
      winner = step(stored);
      return true;
    } catch (const Error& error) {
      if (!job.can_do_without(error)) throw;
      job.engine.lose_compiler(error.what());
      return false;
    }
  };
  if (!attempt(stored_or_searched)) attempt(stored_or_searched);
  if (!winner) attempt(race_borrowed);
  return winner ? *winner : built_in_default(stored);
}

}  // namespace

Winner resolve(Engine& engine, Workshop& workshop, std::int64_t extent) {
  const Job job(engine, workshop, extent);
  Winner winner = find_winner(job);
  const bool hit = winner.origin != Origin::tuned && !winner.record.trials.empty();
  ++(hit ? engine.tally().hits : engine.tally().misses);
  return winner;
}

}  // namespace kiln::detail
