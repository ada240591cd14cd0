#include "jit/cache/record_set.hpp"

#include <algorithm>

#include "jit/cache/archive.hpp"

namespace kiln::detail {
namespace {

bool same_variant(const Record& one, const Record& other) {
  return one.kernel == other.kernel && one.params == other.params;
}

bool replaces(const Record& later, const Record& earlier) {
  // A contract is one variant's, so two winners differ in it whatever their builds.
  const bool other_contract = same_variant(later, earlier) && later.contract_hash != earlier.contract_hash;
  if (other_contract || !same_build(later, earlier)) return true;
  return later.time_us && (!earlier.time_us || *later.time_us < *earlier.time_us);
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
