// Records from many sources, in an order that depends on none of theirs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/cache/record.hpp"

namespace kiln::detail {

// Whether it stands in a bundle for a variant that no device has measured.
inline bool is_candidate(const Record& record) { return record.key.device.empty(); }

// Whether its winner has won a final race. It has, too, where only the extension of a search was cut short.
inline bool is_settled(const Record& record) { return !record.unfinished || record.spread; }

// Whether `later` only raced stored binaries, where `earlier` searched the same sources.
inline bool is_race_after_search(const Record& later, const Record& earlier) {
  return later.space_hash.empty() && !earlier.space_hash.empty() && later.source_hash == earlier.source_hash;
}

// Whether their times can be compared: the same compiler, sources and space.
bool same_build(const Record& one, const Record& other);

// One measured record for each key. Candidates stand side by side in the order given, one for each variant.
class RecordSet {
 public:
  // Whether it was taken: in place of a record of another build, or of a worse one.
  bool add(const Record& record);
  [[nodiscard]] std::vector<Record> all() const;

 private:
  std::map<std::string, std::vector<Record>> by_key_;
};

}  // namespace kiln::detail
