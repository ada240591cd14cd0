#include "jit/cache/folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>

#include "jit/cache/archive.hpp"
#include "jit/cache/file_io.hpp"
#include "jit/cache/layout.hpp"
#include "jit/cache/permissions.hpp"
#include "jit/cache/turn.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/cache.hpp"

namespace kiln::detail {
namespace {

using Path = Folder::Path;

constexpr int write_attempts = 6;

// A folder that is missing, or vanishes meanwhile, is empty.
std::vector<Path> children(const Path& folder) {
  std::vector<Path> found;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    found.push_back(at->path());
  }
  return found;
}

std::vector<Path> sorted(std::vector<Path> paths) {
  std::ranges::sort(paths, {}, [](const Path& path) -> const std::string& { return path.native(); });
  return paths;
}

bool is_entry(const Path& file, std::string_view suffix) {
  return file.extension() == suffix && is_digest(file.stem().string());
}

// A shared file system's passing faults, and a prune that takes the folder or the unfinished file away.
bool may_pass(const std::error_code& error) {
  return error.value() == ENOENT || error.value() == ESTALE || error.value() == EBUSY;
}

EntryKind kind_of(const Path& entry) {
  if (entry.filename() == advisor_name) return EntryKind::advisor;
  if (entry.extension() == samples_suffix) return EntryKind::samples;
  return entry.extension() == record_suffix ? EntryKind::record : EntryKind::binary;
}

bool is_learned(const Path& file) {
  return file.filename() == advisor_name || is_entry(file, samples_suffix);
}

// Of `file`, taken for that entry.
std::optional<BadEntry> fault_of(const Path& entry, const Path& file) {
  try {
    read_sealed(kind_of(entry), is_learned(entry) ? std::string(bundle_key) : entry.stem().string(), file);
    return std::nullopt;
  } catch (const BadEntry& bad) {
    return bad;
  }
}

bool is(const std::optional<BadEntry>& bad, BadEntry::Fault fault) { return bad && bad->fault() == fault; }

}  // namespace

std::string Folder::refusal() const {
  for (const Path& folder : {root_, root_ / binaries_folder, root_ / records_folder}) {
    if (mode_if_shared(folder)) {
      return fmt::format(
          "other users can write to {}, and a cache holds code; choose a private folder, take their "
          "permission away with `chmod go-w`, or trust them with --allow-shared-cache",
          folder.string());
    }
    if (folder == root_ && is_private(root_)) break;
  }
  return {};
}

// Only the root is private, so that one chmod shares the cache for reading.
void Folder::make_root() const { make_folders(root_, 0700, false); }

void Folder::make_folder(const Path& folder) const {
  make_root();
  // Those who share the root must be able to read and replace what is in it.
  const std::optional<mode_t> shared = mode_if_shared(root_);
  make_folders(folder, shared ? *shared & 02777U : 0755, shared.has_value());
}

Path Folder::record_file(const RecordKey& key) const {
  return root_ / problem_folder(key) / digest_of(key).append(record_suffix);
}

Path Folder::binary_file(const std::string& key) const {
  return root_ / binaries_folder / std::string(key).append(binary_suffix);
}

Path Folder::turn_file(const RecordKey& key) const { return root_ / digest_of(key).append(turn_suffix); }

std::vector<Path> Folder::problems_in(const Path& operation) {
  std::vector<Path> folders = children(operation);
  std::erase_if(folders, [](const Path& folder) { return !is_problem_folder(folder); });
  return folders;
}

std::vector<Path> Folder::records_in(const Path& problem) {
  std::vector<Path> files = sorted(children(problem));
  std::erase_if(files, [](const Path& file) { return !is_entry(file, record_suffix); });
  return files;
}

Folder::Listing Folder::list() const {
  Listing listing;
  const auto gather = [&](const Path& folder, std::string_view suffix, std::vector<Path>& entries) {
    for (const Path& file : sorted(children(folder))) {
      if (is_entry(file, suffix)) entries.push_back(file);
      if (is_leftover(file) || is_entry(file, set_aside_suffix)) listing.leftovers.push_back(file);
    }
    listing.folders.push_back(folder);
  };
  gather(root_ / binaries_folder, binary_suffix, listing.binaries);
  for (const Path& operation : sorted(children(root_ / records_folder))) {
    const std::vector<Path> problems = sorted(problems_in(operation));
    for (const Path& problem : problems) gather(problem, record_suffix, listing.records);
    listing.folders.push_back(operation);
  }
  listing.folders.push_back(root_ / records_folder);
  for (const Path& file : sorted(children(root_ / journal_folder))) {
    if (file.extension() == ".note" || file.extension() == ".running") listing.journal.push_back(file);
    if (is_leftover(file)) listing.leftovers.push_back(file);
  }
  listing.folders.push_back(root_ / journal_folder);
  for (const Path& file : sorted(children(root_ / advisor_folder))) {
    if (is_learned(file)) listing.learned.push_back(file);
    if (is_leftover(file) || file.extension() == set_aside_suffix) listing.leftovers.push_back(file);
  }
  for (const Path& file : sorted(children(root_))) {
    if (is_entry(file, turn_suffix)) listing.turns.push_back(file);
  }
  return listing;
}

Record Folder::read_record(const Path& file) const {
  Record record = decode_record(read_sealed(EntryKind::record, file.stem().string(), file));
  if (record_file(record.key) != file) throw_damaged("it belongs to another problem");
  return record;
}

Bytes Folder::read_binary(const Path& file) {
  return read_sealed(EntryKind::binary, file.stem().string(), file);
}

Bytes Folder::read_learned(const Path& file) { return read_sealed(kind_of(file), bundle_key, file); }

std::uint64_t Folder::write_record(const Record& record) const {
  return write(record_file(record.key), encode(record));
}

std::uint64_t Folder::write_binary(const std::string& key, const Bytes& binary) const {
  if (!is_digest(key)) throw std::system_error(EINVAL, std::generic_category());
  return write(binary_file(key), binary);
}

bool Folder::is_protected(const Path& entry) {
  const std::optional<BadEntry> bad = fault_of(entry, entry);
  return bad && bad->is_protected();
}

void Folder::set_aside_if_damaged(const Path& entry) {
  if (!is(fault_of(entry, entry), BadEntry::Fault::damaged)) return;
  const Path aside = Path(entry).replace_extension(set_aside_suffix);
  if (::rename(entry.c_str(), aside.c_str()) != 0) return;
  // Another process may have rebuilt it just now.
  if (!fault_of(entry, aside)) ::rename(aside.c_str(), entry.c_str());
}

void Folder::set_aside_damage() const {
  const Stopwatch clock;
  const Listing listing = list();
  for (const std::vector<Path>* entries : {&listing.binaries, &listing.records}) {
    for (const Path& entry : *entries) {
      if (clock.seconds() < 1) set_aside_if_damaged(entry);
    }
  }
}

std::uint64_t Folder::write(const Path& entry, const Bytes& payload) const {
  const std::optional<BadEntry> old = fault_of(entry, entry);
  if (is(old, BadEntry::Fault::newer)) throw BadEntry(*old);
  if (is(old, BadEntry::Fault::damaged)) set_aside_if_damaged(entry);
  const Bytes sealed = seal(kind_of(entry), entry.stem().string(), payload);
  for (int attempt = 1;; ++attempt) {
    try {
      make_folder(entry.parent_path());
      replace_file(entry, sealed, mode_if_shared(root_) ? Permissions::all_read : Permissions::owner_writes);
      return sealed.size();
    } catch (const std::system_error& error) {
      if (attempt == write_attempts || !may_pass(error.code())) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds(attempt * attempt));
    }
  }
}

}  // namespace kiln::detail

std::string kiln::default_cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  if (std::string own = variable("KILN_CACHE"); !own.empty()) return own;
  // The XDG specification has a relative path ignored.
  if (const std::string xdg = variable("XDG_CACHE_HOME"); xdg.starts_with('/')) return xdg + "/kiln";
  const std::string home = variable("HOME");
  return home.empty() ? home : home + "/.cache/kiln";
}
