#include "jit/cache/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <system_error>
#include <tuple>

#include "jit/cache/archive.hpp"
#include "jit/cache/folder.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

void note_fault(CacheReport& report, const fs::path& file, const BadEntry& bad) {
  (bad.is_protected() ? report.skipped : report.damaged).push_back({file.string(), bad.what()});
}

void count_entries(Survey& found) {
  CacheReport& report = found.report;
  report.records = found.contents.records.size();
  report.binaries = found.contents.binaries.size();
  report.entries += report.records + report.binaries + report.damaged.size() + report.skipped.size();
  std::set<std::string> used;
  for (const Record& record : found.contents.records) {
    if (found.contents.binaries.contains(record.binary)) used.insert(record.binary);
    for (const TrialRecord& trial : record.trials) {
      if (found.contents.binaries.contains(trial.binary)) used.insert(trial.binary);
    }
  }
  report.unused_binaries = report.binaries - used.size();
}

Survey survey_folder(const Folder& folder) {
  std::error_code error;
  const fs::directory_iterator probe(folder.root(), error);
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("cannot read the cache {}: {}", folder.root().string(), error.message()));
  }
  Survey found;
  const auto check = [&](const fs::path& file, const auto& read) {
    found.report.bytes += size_on_disk(file);
    try {
      read();
    } catch (const BadEntry& bad) {
      if (bad.fault() != BadEntry::Fault::missing) note_fault(found.report, file, bad);
    }
  };
  const Folder::Listing listing = folder.list();
  for (const fs::path& file : listing.records) {
    check(file, [&] { found.contents.records.push_back(folder.read_record(file)); });
  }
  for (const fs::path& file : listing.binaries) {
    check(file, [&] {
      std::ignore = Folder::read_binary(file);
      found.contents.binaries.try_emplace(file.stem().string());
    });
  }
  for (const fs::path& file : listing.learned) {
    check(file, [&] {
      std::ignore = Folder::read_learned(file);
      ++found.report.entries;
    });
  }
  for (const fs::path& file : listing.leftovers) found.report.bytes += size_on_disk(file);
  found.report.leftovers = listing.leftovers.size() + listing.turns.size();
  found.report.refusal = folder.refusal();
  count_entries(found);
  return found;
}

Survey survey_bundle(const std::string& file, Bundle contents) {
  Survey found{std::move(contents), {.is_bundle = true, .bytes = size_on_disk(file)}};
  count_entries(found);
  return found;
}

CacheReport verify_bundle(const std::string& file) {
  try {
    return survey_bundle(file, decode_bundle(read_sealed(EntryKind::bundle, bundle_key, file))).report;
  } catch (const BadEntry& bad) {
    // A bundle that could not be checked must not pass for a sound one.
    if (bad.fault() != BadEntry::Fault::damaged) return survey(file).report;
    CacheReport report{.is_bundle = true, .entries = 1, .bytes = size_on_disk(file)};
    note_fault(report, file, bad);
    return report;
  }
}

auto listing_order(const Record& record) {
  const RecordKey& key = record.key;
  std::vector<Value> sizes;
  sizes.reserve(key.shape.size());
  for (const Field& field : key.shape) sizes.push_back(field.value);
  return std::tuple(key.op, key.quant, sizes, key.extent, key.target, key.device);
}

}  // namespace

CacheRecord describe_record(const Record& record, bool has_binary) {
  const RecordKey& key = record.key;
  CacheRecord described{.id = digest_of(key),
                        .op = key.op,
                        .quant = key.quant,
                        .shape = key.shape,
                        .settings = key.settings,
                        .scope = key.scope,
                        .backend = key.backend,
                        .target = key.target,
                        .device = key.device,
                        .objective = key.objective,
                        .kernel = record.kernel,
                        .params = record.params,
                        .time_us = record.time_us,
                        .default_us = record.default_us,
                        .spread = record.spread,
                        .nmse = record.nmse,
                        .binary = record.binary,
                        .has_binary = has_binary,
                        .compiler = record.compiler,
                        .source_hash = record.source_hash,
                        .space_hash = record.space_hash,
                        .contract_hash = record.contract_hash,
                        .seconds_spent = record.seconds_spent,
                        .exhausted = record.exhausted,
                        .unfinished = record.unfinished,
                        .measurements = record.measurements,
                        .notes = record.notes,
                        .disturbed = record.disturbed != 0};
  described.why = record.why;
  if (!key.extent_name.empty())
    described.shape.insert(described.shape.begin(), {key.extent_name, key.extent});
  for (const TrialRecord& trial : record.trials) {
    described.trials.push_back({trial.kernel, trial.params, trial.time_us, trial.failure, trial.measurements,
                                trial.crashed, trial.score});
  }
  return described;
}

bool is_bundle_path(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  return fs::exists(status) ? !fs::is_directory(status) : path.ends_with(".kiln");
}

std::uint64_t size_on_disk(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  return error ? 0 : size;
}

Survey survey(const std::string& path) {
  if (path.empty())
    throw Error(ErrorKind::invalid_input, "no cache folder is set; name one, or set KILN_CACHE");
  return is_bundle_path(path) ? survey_bundle(path, read_bundle(path)) : survey_folder(Folder(path));
}

Survey survey_source(const std::string& path, bool allow_shared) {
  Survey found = survey(path);
  if (!fs::exists(path)) throw Error(ErrorKind::invalid_input, "there is no cache or bundle at " + path);
  if (!allow_shared && !found.report.refusal.empty())
    throw Error(ErrorKind::invalid_input, found.report.refusal);
  return found;
}

Bytes load_binary(const std::string& path, const Survey& found, const std::string& key) {
  if (found.report.is_bundle) return found.contents.binaries.at(key);
  const fs::path file = Folder(path).binary_file(key);
  try {
    return Folder::read_binary(file);
  } catch (const BadEntry& bad) {
    throw Error(ErrorKind::failed,
                fmt::format("{} changed meanwhile: {}; try again", file.string(), bad.what()));
  }
}

}  // namespace kiln::detail

namespace kiln {

std::vector<CacheRecord> list_cache(const std::string& path) {
  detail::Bundle contents = detail::survey(path).contents;
  std::ranges::stable_sort(contents.records, {}, detail::listing_order);
  std::vector<CacheRecord> listed;
  listed.reserve(contents.records.size());
  for (const detail::Record& record : contents.records) {
    listed.push_back(detail::describe_record(record, contents.binaries.contains(record.binary)));
  }
  return listed;
}

CacheReport verify_cache(const std::string& path) {
  return detail::is_bundle_path(path) ? detail::verify_bundle(path) : detail::survey(path).report;
}

}  // namespace kiln
