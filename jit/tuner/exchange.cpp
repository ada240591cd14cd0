// Carrying records between machines that share no files.
#include <algorithm>
#include <set>
#include <tuple>

#include "jit/cache/record_set.hpp"
#include "jit/tuner/buckets.hpp"
#include "jit/tuner/deterministic.hpp"
#include "jit/tuner/engine.hpp"
#include "kiln/tuner.hpp"

namespace kiln {
namespace {

using detail::Record;
using detail::RecordKey;

void export_bucket(detail::Engine& engine, const RecordKey& wanted, bool of_all_devices,
                   detail::Bundle& out) {
  const auto is_wanted = [&](const Record& record) {
    if (!of_all_devices || record.key.shape != wanted.shape) return record.key == wanted;
    RecordKey key = record.key;
    key.target = wanted.target;
    key.device = wanted.device;
    return key == wanted;
  };
  for (const Record& record : engine.store().find_related(wanted)) {
    if (!is_wanted(record)) continue;
    out.records.push_back(record);
    if (auto binary = engine.store().find_binary(record.binary))
      out.binaries.emplace(record.binary, std::move(*binary));
  }
  const detail::Bundle& bundled = engine.bundled();
  for (const Record& record : bundled.records) {
    if (!is_wanted(record)) continue;
    out.records.push_back(record);
    if (const auto binary = bundled.binaries.find(record.binary); binary != bundled.binaries.end())
      out.binaries.insert(*binary);
  }
}

// In deterministic mode, another kind of device chooses another kernel.
std::set<std::string> scopes_of(const detail::Engine& engine, const Task& task, bool of_all_devices) {
  if (!engine.options().deterministic) return {task.scope};
  if (!of_all_devices) return {detail::deterministic_task(task, engine.device()->limits()).scope};
  std::set<std::string> scopes;
  for (const Family& family : task.families) scopes.insert(detail::deterministic_scope(family));
  return scopes;
}

auto effort(const Record& record) {
  return std::tuple(record.trials.size(), !record.unfinished, record.seconds_spent);
}

}  // namespace

std::vector<std::byte> Tuner::export_records(const Task& task, bool of_all_devices) const {
  const detail::Workshop workshop = engine_->workshop(task);
  detail::Bundle out;
  for (const std::string& scope : scopes_of(*engine_, task, of_all_devices)) {
    for (const std::int64_t extent : detail::bucket_extents(task.extent)) {
      for (const detail::Backend* backend : detail::backends()) {
        RecordKey key = engine_->key(workshop, extent);
        key.scope = scope;
        if (of_all_devices) key.backend = backend->name;
        if (key.backend == backend->name) export_bucket(*engine_, key, of_all_devices, out);
      }
    }
  }
  return detail::image_of(out);
}

void Tuner::import_records(std::span<const std::byte> bundle) {
  const detail::Bundle offered = detail::read_bundle_image(bundle);
  detail::Store& store = engine_->store();
  for (const Record& record : offered.records) {
    if (detail::is_candidate(record)) continue;
    const std::optional<Record> held = store.find_record(record.key);
    if (held && detail::same_build(*held, record) && effort(*held) > effort(record)) continue;
    const auto binary = offered.binaries.find(record.binary);
    const bool is_lesser = held && (detail::is_race_after_search(record, *held) ||
                                    (binary == offered.binaries.end() && !store.find_binary(record.binary)));
    if (is_lesser && detail::is_settled(*held) && store.find_binary(held->binary)) continue;
    if (binary != offered.binaries.end() && !store.find_binary(record.binary))
      store.put_binary(record.binary, binary->second);
    if (held != record) store.put_record(record);
  }
}

}  // namespace kiln
