#include "jit/cache/store.hpp"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <system_error>
#include <utility>

#include "jit/cache/layout.hpp"
#include "jit/cache/merge.hpp"
#include "jit/cache/store_state.hpp"
#include "jit/cache/survey.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {

using Path = Folder::Path;

Store::Store(std::string folder, std::function<void(const std::string&)> warn, StoreSettings settings) {
  // A host program may change its working folder later.
  std::error_code error;
  const Path absolute = std::filesystem::absolute(folder, error);
  state_ = std::make_unique<State>(error ? Path(std::move(folder)) : absolute, std::move(warn), settings);
}

Store::~Store() = default;

std::optional<Record> Store::find_record(const RecordKey& key) {
  return state_->find_record(state_->folder.record_file(key));
}

std::vector<Record> Store::find_related(const RecordKey& key) {
  return state_->records_of(state_->folder.root() / problem_folder(key));
}

std::vector<Record> Store::find_nearby(const RecordKey& key, std::size_t most) {
  const Path operation = state_->folder.root() / problem_folder(key).parent_path();
  std::vector<Path> problems = state_->on_disk() ? Folder::problems_in(operation) : std::vector<Path>();
  for (const Path& file : state_->kept_under(operation)) problems.push_back(file.parent_path());
  sort_by_nearness(problems, key);
  problems.erase(std::ranges::unique(problems).begin(), problems.end());
  std::vector<Record> nearby;
  for (const Path& problem : problems) {
    if (nearby.size() >= most) break;
    std::vector<Record> records = state_->records_of(problem);
    std::ranges::stable_partition(records,
                                  [&](const Record& record) { return record.key.device == key.device; });
    std::ranges::move(records, std::back_inserter(nearby));
  }
  nearby.resize(std::min(nearby.size(), most));
  return nearby;
}

Turn Store::take_turn(const RecordKey& key, double wait_s, const std::function<bool()>& give_up) {
  // Waiting is of no use where the other's result could not be read.
  return writable_folder().empty() ? Turn() : Turn(state_->folder.turn_file(key), wait_s, give_up);
}

std::string Store::writable_folder() {
  try {
    if (!state_->on_disk()) return {};
    state_->folder.make_root();
  } catch (const std::system_error&) {
    return {};  // the first write will warn of it
  }
  const Path& root = state_->folder.root();
  return ::access(root.c_str(), W_OK | X_OK) == 0 ? root.string() : std::string();
}

void Store::put_record(const Record& record) {
  const Folder& folder = state_->folder;
  state_->put(state_->records, folder.record_file(record.key), record,
              [&] { return folder.write_record(record); });
}

std::optional<Bytes> Store::find_binary(const std::string& key) {
  if (!is_digest(key)) return std::nullopt;
  return state_->find(state_->binaries, state_->folder.binary_file(key), Folder::read_binary);
}

void Store::put_binary(const std::string& key, const Bytes& binary) {
  const Folder& folder = state_->folder;
  state_->put(state_->binaries, folder.binary_file(key), binary,
              [&] { return folder.write_binary(key, binary); });
}

std::vector<RecordKey> Store::keys() {
  std::vector<Path> files = state_->kept_under(state_->folder.root() / records_folder);
  if (state_->on_disk()) std::ranges::move(state_->folder.list().records, std::back_inserter(files));
  std::vector<RecordKey> keys;
  for (const Path& file : std::set(files.begin(), files.end())) {
    if (auto record = state_->find_record(file)) keys.push_back(std::move(record->key));
  }
  return keys;
}

void Store::save(const std::string& path) {
  const std::string own = state_->folder.root();
  if (path.empty() && own.empty())
    throw Error(ErrorKind::invalid_input,
                "this tuner has no cache folder; name a folder or a bundle to save to");
  MergeSources sources{.allow_shared = state_->allow_shared, .in_memory = state_->kept()};
  std::error_code ignored;
  if (!path.empty() && state_->on_disk() && std::filesystem::exists(own, ignored)) sources.paths = {own};
  if (!path.empty() && is_bundle_path(path)) {
    merge_to_bundle(std::move(sources), path);
  } else {
    merge_to_folder(sources, path.empty() ? own : path);
  }
}

void Store::clear() {
  if (state_->on_disk()) clear_cache(state_->folder.root());
  const std::scoped_lock lock(state_->mutex);
  state_->records.clear();
  state_->binaries.clear();
}

Store open_store(const Options& options) {
  const auto warn = [log = options.log](const std::string& message) {
    if (log) log(LogLevel::warning, message);
  };
  return {options.cache ? *options.cache : default_cache_folder(),
          warn,
          {options.cache_limit_bytes, options.allow_shared_cache}};
}

}  // namespace kiln::detail
