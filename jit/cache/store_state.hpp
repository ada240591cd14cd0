// What a Store keeps in memory, and how it turns a folder's faults into misses and warnings.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <mutex>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "jit/cache/bundle.hpp"
#include "jit/cache/folder.hpp"
#include "jit/cache/limit.hpp"
#include "jit/cache/store.hpp"

namespace kiln::detail {

struct Store::State {
  using Path = Folder::Path;

  // Each kind of trouble gets one warning.
  enum class Trouble { refused, damaged, newer, unreadable, unwritable };

  // What is not on disk, under the name that it would have there.
  template <class Entry>
  using Kept = std::map<Path, Entry>;

  State(Path root, std::function<void(const std::string&)> on_warning, StoreSettings settings)
      : folder(std::move(root)),
        warn(std::move(on_warning)),
        allow_shared(settings.allow_shared),
        limit(settings.limit_bytes) {}

  Folder folder;
  std::function<void(const std::string&)> warn;
  bool allow_shared;
  SizeLimit limit;
  std::atomic<bool> saw_damage = false;
  std::mutex mutex;
  std::set<Trouble> warned;
  Kept<Record> records;
  Kept<Bytes> binaries;

  void warn_once(Trouble trouble, const std::string& message) {
    std::unique_lock lock(mutex);
    const bool first = warned.insert(trouble).second;
    lock.unlock();
    if (first && warn) warn(message);
  }

  void report(const Path& file, const BadEntry& bad) {
    if (bad.fault() == BadEntry::Fault::missing) return;
    if (!bad.is_protected()) saw_damage = true;
    const Trouble if_sound = bad.fault() == BadEntry::Fault::newer ? Trouble::newer : Trouble::unreadable;
    warn_once(bad.is_protected() ? if_sound : Trouble::damaged,
              fmt::format("ignoring the cache entry {}: {}", file.string(), bad.what()));
  }

  // Asked at every use, since anybody may make the folder after this store has started.
  bool on_disk() {
    if (folder.root().empty()) return false;
    const std::string refusal = allow_shared ? "" : folder.refusal();
    if (!refusal.empty()) warn_once(Trouble::refused, "not using the cache: " + refusal);
    return refusal.empty();
  }

  template <class Entry>
  std::optional<Entry> find(const Kept<Entry>& memory, const Path& file, const auto& read) {
    {
      const std::scoped_lock lock(mutex);
      if (const auto found = memory.find(file); found != memory.end()) return found->second;
    }
    try {
      if (on_disk()) return read(file);
    } catch (const BadEntry& bad) {
      report(file, bad);
    }
    return std::nullopt;
  }

  std::optional<Record> find_record(const Path& file) {
    return find(records, file, [&](const Path& at) { return folder.read_record(at); });
  }

  // The names of the records in memory that lie anywhere under `parent`.
  std::vector<Path> kept_under(const Path& parent) {
    const std::string prefix = (parent / "").string();
    std::vector<Path> files;
    const std::scoped_lock lock(mutex);
    for (auto at = records.lower_bound(parent); at != records.end() && at->first.native().starts_with(prefix);
         ++at)
      files.push_back(at->first);
    return files;
  }

  Bundle kept() {
    Bundle bundle;
    const std::scoped_lock lock(mutex);
    for (const auto& [file, record] : records) bundle.records.push_back(record);
    for (const auto& [file, binary] : binaries) bundle.binaries.emplace(file.stem(), binary);
    return bundle;
  }

  std::vector<Record> records_of(const Path& problem) {
    std::vector<Path> files = kept_under(problem);
    if (on_disk()) std::ranges::move(Folder::records_in(problem), std::back_inserter(files));
    std::vector<Record> found;
    for (const Path& file : std::set(files.begin(), files.end())) {
      if (auto record = find_record(file)) found.push_back(*std::move(record));
    }
    std::ranges::sort(found, {}, [](const Record& record) {
      return std::tie(record.key.extent, record.key.target, record.key.device);
    });
    return found;
  }

  bool try_to_write(const Path& file, const auto& write) {
    if (!on_disk()) return false;
    try {
      const std::uint64_t bytes = write();
      // Damage seldom comes alone, and nothing else would replace a damaged binary whose record is lost too.
      if (saw_damage.exchange(false)) folder.set_aside_damage();
      limit.after_write(folder, bytes);
      return true;
    } catch (const BadEntry& bad) {
      report(file, bad);
    } catch (const std::system_error& error) {
      warn_once(Trouble::unwritable,
                fmt::format("cannot write to the cache {}: {}; new results last only as long as this process",
                            folder.root().string(), error.code().message()));
    }
    return false;
  }

  template <class Entry>
  void put(Kept<Entry>& memory, const Path& file, const Entry& entry, const auto& write) {
    const bool written = try_to_write(file, write);
    const std::scoped_lock lock(mutex);
    memory.erase(file);
    if (!written) memory.emplace(file, entry);
  }
};

}  // namespace kiln::detail
