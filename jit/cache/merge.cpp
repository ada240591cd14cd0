#include "jit/cache/merge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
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

struct Offer {
  std::string path;
  detail::Survey found;
};

// All are read before anything is written, so that a bad one changes nothing.
std::vector<Offer> read_sources(const detail::MergeSources& given, CacheMerge& merge) {
  std::vector<Offer> sources;
  for (const std::string& path : given.paths) {
    const CacheReport& report =
        sources.emplace_back(Offer{path, detail::survey_source(path, given.allow_shared)}).found.report;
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

const Offer* holder_of(const Record& record, const std::vector<Offer>& sources) {
  const auto holder = std::ranges::find_if(
      sources, [&](const Offer& source) { return source.found.contents.binaries.contains(record.binary); });
  return holder != sources.end() ? &*holder : nullptr;
}

void copy_binaries(const detail::Folder& cache, const Offer& source, CacheMerge& merge) {
  for (const auto& binary : source.found.contents.binaries) {
    const std::string& key = binary.first;
    write_entry(cache.binary_file(key), merge,
                [&] { cache.write_binary(key, detail::load_binary(source.path, source.found, key)); });
  }
  if (const auto candidates = std::ranges::count_if(source.found.contents.records, is_candidate);
      candidates > 0) {
    merge.skipped.push_back(
        {source.path, fmt::format("a cache holds only measured records, so {} candidates gave just their "
                                  "binaries; merge into a bundle to keep them",
                                  candidates)});
  }
}

// A record with no binary is taken, as a compiler can build that again, but not in place of one that has one.
void copy_records(const detail::Folder& cache, const detail::Bundle& present,
                  const std::vector<Offer>& sources, CacheMerge& merge) {
  RecordSet records;
  std::map<std::string, bool> can_serve;  // of the record that stands for each key
  const auto has_binary = [&](const Record& record) {
    return present.binaries.contains(record.binary) || holder_of(record, sources) != nullptr;
  };
  const auto take = [&](const Record& record) {
    bool& held_can_serve = can_serve[digest_of(record.key)];
    if ((held_can_serve && !has_binary(record)) || !records.add(record)) return false;
    held_can_serve = has_binary(record);
    return true;
  };
  for (const Record& record : present.records) take(record);
  for (const bool with_binary : {true, false}) {
    for (const Offer& source : sources) {
      for (const Record& record : source.found.contents.records) {
        if (has_binary(record) != with_binary || is_candidate(record) || !take(record)) continue;
        write_entry(cache.record_file(record.key), merge, [&] { cache.write_record(record); });
      }
    }
  }
}

}  // namespace

CacheMerge detail::merge_to_folder(const MergeSources& sources, const std::string& folder) {
  if (is_bundle_path(folder)) throw Error(ErrorKind::invalid_input, folder + " is not a cache folder");
  const Survey present = survey(folder);
  if (!sources.allow_shared && !present.report.refusal.empty())
    throw Error(ErrorKind::invalid_input, present.report.refusal);
  CacheMerge merge;
  const std::vector<Offer> read = read_sources(sources, merge);
  // Binaries go first, so that no reader meets a record without its binary.
  for (const Offer& source : read) copy_binaries(Folder(folder), source, merge);
  copy_records(Folder(folder), present.contents, read, merge);
  const CacheReport after = survey(folder).report;
  merge.records = after.records;
  merge.binaries = after.binaries;
  return merge;
}

CacheMerge detail::merge_to_bundle(MergeSources sources, const std::string& file) {
  if (size_on_disk(file) > 0) sources.paths.insert(sources.paths.begin(), file);
  CacheMerge merge;
  const std::vector<Offer> read = read_sources(sources, merge);
  RecordSet records;
  for (const Offer& source : read) {
    for (const Record& record : source.found.contents.records) {
      if (record.kernel.empty()) continue;  // its search has found nothing yet
      if (record.binary.empty() || holder_of(record, read) != nullptr) {
        records.add(record);
      } else {
        merge.skipped.push_back({digest_of(record.key), "no source holds the binary of its record in " +
                                                            source.path + "; tune it there again"});
      }
    }
  }

  Bundle bundle;
  for (const Record& record : records.all()) {
    if (const Offer* holder = holder_of(record, read))
      bundle.binaries[record.binary] = load_binary(holder->path, holder->found, record.binary);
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
