// What tells one record's key and build from another's, in words.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "jit/cache/record.hpp"
#include "kiln/cache.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// Adds a kernel's axes, and a hash of each file in its flattened source that is not there yet.
void add_provenance(Fields& provenance, const Family& family, std::string_view source);

// A candidate has no device, and so differs from none in that.
std::vector<KeyChange> key_changes(const RecordKey& before, const RecordKey& now);
// The parts that are in either list with another value, or in only one.
std::vector<KeyChange> field_changes(const Fields& before, const Fields& now);
// With only the words that differ.
KeyChange compiler_change(const std::string& before, const std::string& now);

// The first of those of the key's operation that differ from it in the fewest parts.
std::optional<Record> nearest_record(std::span<const Record> records, const RecordKey& key);

// "n: 4096 -> 1024; layout: gguf -> rows16"
std::string changes_text(const std::vector<KeyChange>& changes);

}  // namespace kiln::detail
