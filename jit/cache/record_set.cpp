#include "jit/cache/record_set.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

#include "jit/cache/archive.hpp"
#include "jit/measure/objective.hpp"

namespace kiln::detail {
namespace {

bool same_variant(const Record& one, const Record& other) {
  return one.kernel == other.kernel && one.params == other.params;
}

// The lower, the better.
double loss_of(const Record& record) {
  const bool maximized = record.key.objective.starts_with("max ");
  const std::string name = record.key.objective.substr(maximized ? 4 : 0);
  const std::optional<double> value =
      name == "time" ? record.time_us : find_measurement(record.measurements, name);
  if (!value) return std::numeric_limits<double>::infinity();
  return maximized ? -*value : *value;
}

bool replaces(const Record& later, const Record& earlier) {
  // A contract is one variant's, so two winners differ in it whatever their builds.
  const bool other_contract = same_variant(later, earlier) && later.contract_hash != earlier.contract_hash;
  if (is_race_after_search(later, earlier)) return false;
  if (other_contract || !same_build(later, earlier)) return true;
  const auto standing = [](const Record& record) {
    return std::tuple(!is_settled(record), record.disturbed != 0, loss_of(record));
  };
  return standing(later) < standing(earlier);
}

}  // namespace

bool same_build(const Record& one, const Record& other) {
  return one.compiler == other.compiler && one.source_hash == other.source_hash &&
         one.space_hash == other.space_hash;
}

bool RecordSet::add(const Record& record) {
  std::vector<Record>& rivals = by_key_[digest_of(record.key)];
  // Candidates of an older build would crowd the new ones out of the race.
  if (is_candidate(record))
    std::erase_if(rivals, [&](const Record& old) { return !same_build(record, old); });
  const auto rival = std::ranges::find_if(
      rivals, [&](const Record& other) { return !is_candidate(record) || same_variant(record, other); });
  if (rival == rivals.end()) {
    rivals.push_back(record);
    return true;
  }
  if (!replaces(record, *rival)) return false;
  *rival = record;
  return true;
}

std::vector<Record> RecordSet::all() const {
  std::vector<Record> records;
  for (const auto& [key, rivals] : by_key_) records.insert(records.end(), rivals.begin(), rivals.end());
  return records;
}

}  // namespace kiln::detail
