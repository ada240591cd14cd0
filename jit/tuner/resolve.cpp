#include "jit/tuner/resolve.hpp"

#include "jit/tuner/fallback.hpp"
#include "jit/tuner/stored_race.hpp"

namespace kiln::detail {
namespace {

Winner searched(const Job& job, const std::optional<Record>& cached) {
  try {
    return tune(job, cached);
  } catch (const Error& error) {
    job.warn_of_memory(error);
  }
  return compiled_default(job);
}

std::optional<Winner> stored_or_searched(Stored& stored) {
  const Job& job = stored.job();
  Engine& engine = job.engine;
  for (const Record& record : stored.bundled()) {
    if (record.key != job.key || stored.source_changed(record)) continue;
    if (auto winner = stored.serve(record)) return winner;
  }
  const std::optional<Record> cached = engine.store().find_record(job.key);
  if (cached && stored.is_up_to_date(*cached)) {
    if (wants_more(job, *cached)) return searched(job, cached);
    if (auto winner = stored.serve(*cached)) return winner;
  }
  std::vector<Record> candidates = stored.bundled();
  std::erase_if(candidates, [&](const Record& record) { return record.key.extent != job.key.extent; });
  if (std::erase_if(candidates, [&](const Record& record) {
        return stored.source_changed(record) && engine.compiler() != nullptr;
      }) != 0) {
    job.warn("the bundle was built from other kernel sources; tuning again");
  }
  if (auto winner = race_stored(stored, candidates)) return winner;
  if (engine.compiler() == nullptr) return std::nullopt;
  return searched(job, cached);
}

Winner find_winner(const Job& job) {
  Stored stored(job);
  std::optional<Winner> winner;
  try {
    winner = stored_or_searched(stored);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable || job.device().limits().kind != DeviceKind::cpu) throw;
    job.engine.lose_compiler(error.what());
    winner = stored_or_searched(stored);
  }
  if (!winner) winner = race_borrowed(stored);
  return winner ? *winner : built_in_default(stored);
}

}  // namespace

Winner resolve(Engine& engine, Workshop& workshop, std::int64_t extent) {
  const Job job(engine, workshop, extent);
  if (workshop.task().extent.max == 0) return empty_winner(job);
  Winner winner = find_winner(job);
  const bool hit = winner.origin != Origin::tuned && !winner.record.trials.empty();
  ++(hit ? engine.tally().hits : engine.tally().misses);
  return winner;
}

}  // namespace kiln::detail
