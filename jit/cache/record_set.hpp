// Records from many sources, in an order that depends on none of theirs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/cache/record.hpp"

namespace kiln::detail {

// Whether it stands in a bundle for a variant that no device has measured.
inline bool is_candidate(const Record& record) { return record.key.device.empty(); }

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
