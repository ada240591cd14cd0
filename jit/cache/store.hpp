// The cache folder: records and binaries, a file each, shared by any number of threads and processes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/cache/record.hpp"
#include "jit/cache/turn.hpp"
#include "kiln/cache.hpp"
#include "kiln/options.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

struct StoreSettings {
  std::uint64_t limit_bytes = 0;  // 0 for none
  bool allow_shared = false;
};

// Nothing here throws over the folder's state: a damaged entry is a miss and a failed write is a warning. A
// hit writes nothing. What could not be written is kept in memory, and so is all of it with an empty
// `folder`.
class Store {
 public:
  Store(std::string folder, std::function<void(const std::string&)> warn, StoreSettings settings = {});
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  ~Store();

  [[nodiscard]] std::optional<Record> find_record(const RecordKey& key);
  // Every record whose key equals `key` in all but extent, target and device, in a fixed order.
  [[nodiscard]] std::vector<Record> find_related(const RecordKey& key);
  // Up to `most` records of the key's operation: those of its problem, then of its type, nearest shapes
  // first. Within a problem, those of the key's device come first.
  [[nodiscard]] std::vector<Record> find_nearby(const RecordKey& key, std::size_t most);
  void put_record(const Record& record);

  // To tune this key's problem. Look for its record again afterwards: another may just have finished it.
  [[nodiscard]] Turn take_turn(const RecordKey& key, double wait_s,
                               const std::function<bool()>& give_up = {});
  // The folder, made if need be. Empty if there is none, or it is refused or cannot be written.
  [[nodiscard]] std::string writable_folder();

  [[nodiscard]] std::optional<Bytes> find_binary(const std::string& key);
  void put_binary(const std::string& key, const Bytes& binary);

  // Of all sound records, on disk and in memory.
  [[nodiscard]] std::vector<RecordKey> keys();
  // These two throw. The first merges all into a bundle or folder; with no path, what is in memory into its
  // own.
  void save(const std::string& path);
  void clear();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Store open_store(const Options& options);

using kiln::default_cache_folder;

}  // namespace kiln::detail
