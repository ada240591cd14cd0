#include "jit/tuner/explain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "jit/cache/survey.hpp"
#include "jit/tuner/buckets.hpp"
#include "jit/tuner/changes.hpp"
#include "jit/tuner/deterministic.hpp"
#include "jit/tuner/tuning.hpp"
#include "kiln/tuner.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_compared = 32;

std::vector<KeyChange> build_changes(const Job& job, const Record& record) {
  std::vector<KeyChange> changes;
  const Compiler* compiler = job.engine.compiler();
  if (compiler != nullptr && !record.compiler.empty() && record.compiler != compiler->identity())
    changes.push_back(compiler_change(record.compiler, compiler->identity()));
  try {
    const bool sources = record.source_hash != job.workshop.source_hash();
    const bool axes = !record.space_hash.empty() && record.space_hash != job.workshop.space_hash();
    if (!sources && !axes) return changes;
    std::vector<KeyChange> named;
    if (!record.provenance.empty()) named = field_changes(record.provenance, job.workshop.provenance());
    if (named.empty() && sources) named.push_back({"source", record.source_hash, job.workshop.source_hash()});
    if (named.empty()) named.push_back({"axes", record.space_hash, job.workshop.space_hash()});
    std::ranges::move(named, std::back_inserter(changes));
  } catch (const Error&) {
    return changes;  // a serving machine may lack a user's headers
  }
  return changes;
}

bool has_binary(const Stored& stored, const Record& record) {
  return stored.in_bundle(record) || stored.job().engine.store().find_binary(record.binary).has_value();
}

Explanation about(const Stored& stored, const Record& record, std::string why,
                  std::vector<KeyChange> changes = {}) {
  if (!changes.empty()) why += " " + changes_text(changes);
  return {stored.job().problem(), false, std::move(why), std::move(changes),
          describe_record(record, has_binary(stored, record))};
}

Explanation of_nearest(const Stored& stored) {
  const Job& job = stored.job();
  std::vector<Record> known = job.engine.store().find_nearby(job.key, most_compared);
  if (auto bundled = nearest_record(job.engine.bundled().records, job.key))
    known.push_back(std::move(*bundled));
  const std::optional<Record> nearest = nearest_record(known, job.key);
  if (!nearest) return {job.problem(), false, "no record of this operation is stored"};
  std::vector<KeyChange> changes = key_changes(nearest->key, job.key);
  if (changes.empty())
    return about(stored, *nearest, "the bundle's variants of it cannot be used.",
                 build_changes(job, *nearest));
  return about(stored, *nearest, "it has no record, and the nearest one differs in", std::move(changes));
}

// Empty if nothing stands against it, short of loading it.
std::string why_unusable(const Stored& stored, const Record& record) {
  const Job& job = stored.job();
  const std::optional<Candidate> candidate = job.space.find(record.kernel, record.params);
  if (!candidate) return "its winner's kernel or parameters no longer exist";
  if (job.engine.compiler() != nullptr && stored.no_longer_fits(record))
    return "its winner no longer meets its kernel's constraints";
  if (record.contract_hash != job.workshop.contract_hash(*candidate, record.key.target))
    return "its winner's launch contract (arguments, plan or workspace) has changed";
  if (stored.those_set_aside().contains(record.binary)) return "its winner could not be loaded";
  return job.engine.compiler() != nullptr || has_binary(stored, record)
             ? ""
             : "its winner's binary is missing or damaged";
}

std::string why_going_on(const Record& record) {
  if (record.unfinished) return "its search was cut short";
  if (record.space_hash.empty()) return "its winner comes from a race of stored binaries, not from a search";
  const std::string effort = fmt::format("{} trials in {:.1f} s", record.trials.size(), record.seconds_spent);
  if (record.disturbed != 0) return fmt::format("its {} were timed on a busy device", effort);
  return "more effort is asked for than its " + effort;
}

Explanation explain_bucket(const Job& job) {
  const Stored stored(job);
  const auto served_by = [&](const Record& record, std::string why) {
    Explanation explanation = about(stored, record, std::move(why));
    explanation.served = true;
    return explanation;
  };
  const auto is_sound = [&](const Record& record) { return why_unusable(stored, record).empty(); };
  for (const Record& record : stored.bundled()) {
    if (record.key == job.key && !stored.source_changed(record) && is_sound(record))
      return served_by(record, "a bundle holds its winner");
  }
  const std::optional<Record> cached = job.engine.store().find_record(job.key);
  if (cached && stored.is_up_to_date(*cached) && is_sound(*cached)) {
    return wants_more(job, *cached) ? why_tuning(stored, cached)
                                    : served_by(*cached, "the cache holds its winner");
  }
  if (cached && !stored.is_up_to_date(*cached) && stored.can_resume(*cached))
    return why_tuning(stored, cached);
  for (const Record& record : stored.candidates()) {
    if (is_sound(record)) return served_by(record, "a bundle holds candidates, which are raced once");
  }
  Explanation explanation = why_tuning(stored, cached);
  if (const std::string misfit = why_not_bundled(stored); !misfit.empty()) explanation.why += "." + misfit;
  return explanation;
}

}  // namespace

Explanation why_tuning(const Stored& stored, const std::optional<Record>& cached) {
  if (!cached) return of_nearest(stored);
  if (std::vector<KeyChange> changes = build_changes(stored.job(), *cached); !changes.empty())
    return about(stored, *cached, "its record is outdated by a change of", std::move(changes));
  const std::string unusable = cached->kernel.empty() ? "" : why_unusable(stored, *cached);
  return about(stored, *cached, unusable.empty() ? why_going_on(*cached) : unusable);
}

std::string why_not_bundled(const Stored& stored) {
  const Job& job = stored.job();
  if (job.options().bundles.empty() && job.options().bundle_images.empty()) return {};
  if (stored.bundled().empty()) {
    const std::optional<Record> nearest = nearest_record(job.engine.bundled().records, job.key);
    if (!nearest) return fmt::format(" The bundles do not hold this problem, nor any other {}.", job.key.op);
    return fmt::format(" The bundles do not hold this problem; the nearest differs in {}.",
                       changes_text(key_changes(nearest->key, job.key)));
  }
  std::set<std::string> targets;
  std::set<std::int64_t> extents;
  for (const Record& record : stored.bundled()) {
    targets.insert(record.key.target);
    if (!stored.runs_here(record)) continue;
    extents.insert(record.key.extent);
    if (record.key.extent != job.key.extent) continue;
    if (!stored.source_changed(record))
      return " The bundles hold it, but no variant of theirs could be used.";
    return fmt::format(" The bundles were built from other kernel sources ({}).",
                       changes_text(build_changes(job, record)));
  }
  if (!extents.empty())
    return fmt::format(" The bundles hold it only for {}={}.", job.key.extent_name, fmt::join(extents, ","));
  return fmt::format(" The bundles hold it for {}, and {} is {} and runs none of these.",
                     fmt::join(targets, ", "), job.device().info().id, job.key.target);
}

}  // namespace kiln::detail

std::vector<kiln::Explanation> kiln::Tuner::explain(const Task& task) {
  const auto lock = engine_->lock();
  const Task served = engine_->options().deterministic ? detail::deterministic_task(task, limits()) : task;
  detail::Workshop workshop = engine_->workshop(served);
  std::vector<Explanation> explanations;
  for (const std::int64_t extent : detail::bucket_extents(task.extent))
    explanations.push_back(detail::explain_bucket(detail::Job(*engine_, workshop, extent)));
  return explanations;
}
