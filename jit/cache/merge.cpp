#include "jit/cache/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "jit/cache/archive.hpp"
#include "jit/cache/folder.hpp"
#include "jit/cache/record_set.hpp"
#include "jit/cache/survey.hpp"
#include "kiln/cache.hpp"
#include "kiln/error.hpp"

namespace kiln {
namespace {

using detail::is_candidate;
using detail::Record;
using detail::RecordSet;

struct Source {
  std::string path;
  detail::Survey found;
};

// All are read before anything is written, so that a bad one changes nothing.
std::vector<Source> read_sources(const detail::MergeSources& given, CacheMerge& merge) {
  std::vector<Source> sources;
  for (const std::string& path : given.paths) {
    const CacheReport& report =
        sources.emplace_back(Source{path, detail::survey_source(path, given.allow_shared)}).found.report;
    merge.skipped.insert(merge.skipped.end(), report.damaged.begin(), report.damaged.end());
    merge.skipped.insert(merge.skipped.end(), report.skipped.begin(), report.skipped.end());
  }
  sources.push_back({"memory", {given.in_memory, {.is_bundle = true}}});
  return sources;
}

void write_entry(const std::filesystem::path& file, CacheMerge& merge, const auto& write) {
  try {
    write();
  } catch (const detail::BadEntry& newer) {
    merge.skipped.push_back({file.string(), newer.what()});
  } catch (const std::system_error& error) {
    throw Error(ErrorKind::failed, fmt::format("cannot write {}: {}", file.string(), error.code().message()));
  }
}

// Binaries go first, so that no reader meets a record without its binary.
void copy_into(const detail::Folder& cache, const Source& source, RecordSet& records, CacheMerge& merge) {
  for (const auto& binary : source.found.contents.binaries) {
    const std::string& key = binary.first;
    write_entry(cache.binary_file(key), merge,
                [&] { cache.write_binary(key, detail::load_binary(source.path, source.found, key)); });
  }
  const std::vector<Record>& offered = source.found.contents.records;
  for (const Record& record : offered) {
    if (is_candidate(record) || !records.add(record)) continue;
    write_entry(cache.record_file(record.key), merge, [&] { cache.write_record(record); });
  }
  if (const auto candidates = std::ranges::count_if(offered, is_candidate); candidates > 0) {
    merge.skipped.push_back(
        {source.path, fmt::format("a cache holds only measured records, so {} candidates gave just their "
                                  "binaries; merge into a bundle to keep them",
                                  candidates)});
  }
}

}  // namespace

CacheMerge detail::merge_to_folder(const MergeSources& sources, const std::string& folder) {
  if (is_bundle_path(folder)) throw Error(ErrorKind::invalid_input, folder + " is not a cache folder");
  const Survey present = survey(folder);
  if (!sources.allow_shared && !present.report.refusal.empty())
    throw Error(ErrorKind::invalid_input, present.report.refusal);
  RecordSet records;
  for (const Record& record : present.contents.records) records.add(record);

  CacheMerge merge;
  for (const Source& source : read_sources(sources, merge)) copy_into(Folder(folder), source, records, merge);
  const CacheReport after = survey(folder).report;
  merge.records = after.records;
  merge.binaries = after.binaries;
  return merge;
}

CacheMerge detail::merge_to_bundle(MergeSources sources, const std::string& file) {
  if (size_on_disk(file) > 0) sources.paths.insert(sources.paths.begin(), file);
  CacheMerge merge;
  const std::vector<Source> read = read_sources(sources, merge);
  RecordSet records;
  for (const Source& source : read) {
    for (const Record& record : source.found.contents.records) records.add(record);
  }

  Bundle bundle;
  for (const Record& record : records.all()) {
    if (record.kernel.empty()) continue;  // its search has found nothing yet
    const auto holder = std::ranges::find_if(
        read, [&](const Source& source) { return source.found.contents.binaries.contains(record.binary); });
    if (holder != read.end()) {
      bundle.binaries[record.binary] = load_binary(holder->path, holder->found, record.binary);
    } else if (!record.binary.empty()) {
      merge.skipped.push_back({digest_of(record.key), "no source holds its binary; tune it again"});
      continue;
    }
    bundle.records.push_back(record);
  }
  write_bundle(bundle, file);
  merge.records = bundle.records.size();
  merge.binaries = bundle.binaries.size();
  return merge;
}

CacheMerge merge_into_cache(const std::vector<std::string>& sources, const std::string& folder,
                            bool allow_shared) {
  return detail::merge_to_folder({sources, allow_shared}, folder);
}

CacheMerge merge_into_bundle(const std::vector<std::string>& sources, const std::string& file,
                             bool allow_shared) {
  return detail::merge_to_bundle({sources, allow_shared}, file);
}

}  // namespace kiln
