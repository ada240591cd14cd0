// Pruning and clearing a cache folder.
#include <fmt/core.h>
#include <unistd.h>

#include <set>
#include <system_error>

#include "jit/cache/folder.hpp"
#include "jit/cache/limit.hpp"
#include "jit/cache/survey.hpp"
#include "jit/cache/turn.hpp"
#include "kiln/cache.hpp"
#include "kiln/error.hpp"

namespace kiln {
namespace {

using Path = detail::Folder::Path;

detail::Survey survey_for_removal(const std::string& folder) {
  if (detail::is_bundle_path(folder)) {
    throw Error(ErrorKind::invalid_input,
                folder + " is not a cache folder; a bundle is one file, to be deleted or built again");
  }
  return detail::survey(folder);
}

// Removes `files` and the leftovers, then the folders that this has emptied.
CacheRemoval remove_files(std::set<Path> files, const detail::Folder::Listing& listing,
                          const CacheReport& report) {
  files.insert(listing.leftovers.begin(), listing.leftovers.end());
  for (const CacheFault& fault : report.skipped) files.erase(fault.file);
  CacheRemoval removal{.skipped = report.skipped};
  for (const Path& file : files) {
    const std::uint64_t size = detail::size_on_disk(file);
    std::error_code error;
    if (std::filesystem::remove(file, error)) {
      ++removal.files;
      removal.bytes += size;
    }
    if (error)
      throw Error(ErrorKind::failed, fmt::format("cannot remove {}: {}", file.string(), error.message()));
  }
  // Taking a dead owner's turn and ending it removes its file.
  for (const Path& file : listing.turns) removal.files += detail::Turn(file, 0).is_mine() ? 1 : 0;
  for (const Path& folder : listing.folders) ::rmdir(folder.c_str());
  return removal;
}

}  // namespace

CacheRemoval prune_cache(const std::string& folder, std::uint64_t limit_bytes) {
  const detail::Survey found = survey_for_removal(folder);
  const detail::Folder cache(folder);
  std::set<Path> files;
  // A record that could not be read may name any binary.
  if (found.report.skipped.empty()) {
    for (const auto& binary : found.contents.binaries) files.insert(cache.binary_file(binary.first));
    for (const detail::Record& record : found.contents.records) {
      files.erase(cache.binary_file(record.binary));
      for (const detail::TrialRecord& trial : record.trials) files.erase(cache.binary_file(trial.binary));
    }
  }
  for (const CacheFault& fault : found.report.damaged) files.insert(fault.file);
  CacheRemoval removal = remove_files(std::move(files), cache.list(), found.report);
  if (limit_bytes != 0) {
    const detail::Eviction eviction = detail::evict(cache, limit_bytes);
    removal.files += eviction.files;
    removal.bytes += eviction.bytes;
  }
  return removal;
}

CacheRemoval clear_cache(const std::string& folder) {
  const CacheReport report = survey_for_removal(folder).report;
  const detail::Folder::Listing listing = detail::Folder(folder).list();
  std::set<Path> files(listing.records.begin(), listing.records.end());
  files.insert(listing.binaries.begin(), listing.binaries.end());
  files.insert(listing.journal.begin(), listing.journal.end());
  return remove_files(std::move(files), listing, report);
}

}  // namespace kiln
