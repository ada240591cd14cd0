// Records and binaries for the cache's tests. format1/ holds these very values: do not change them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "jit/cache/bundle.hpp"
#include "jit/cache/envelope.hpp"
#include "jit/cache/store.hpp"
#include "jit/support/hash.hpp"
#include "tests/support/files.hpp"
#include "tests/support/resealed.hpp"

namespace kiln::test {

inline Bytes sample_binary(const std::string& key) {
  const std::string text = "machine code " + key;
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

inline detail::Record sample_record(std::int64_t n = 4096) {
  return {.key = {.op = "matmul",
                  .quant = "q4_k",
                  .shape = {{"n", n}, {"k", 256}},
                  .settings = {{"layout", "gguf"}},
                  .extent_name = "m",
                  .backend = "cpu",
                  .target = "avx2",
                  .device = "Some CPU, 2 threads"},
          .kernel = "rows",
          .params = {{"unroll", 4}},
          .binary = detail::hash_text(std::to_string(n)),
          .time_us = 12.5,
          .default_us = 20,
          .nmse = 1e-5,
          .compiler = "c++ 12.2",
          .source_hash = "source",
          .space_hash = "space",
          .contract_hash = "contract",
          .seconds_spent = 1.5,
          .exhausted = true,
          .trials = {{"rows", {{"unroll", 4}}, 12.5, ""}, {"rows", {{"unroll", -8}}, {}, "wrong\nresult"}}};
}

// No member has its default, and no two of one type are equal.
inline detail::Record full_record() {
  detail::Record record = sample_record();
  record.key.scope = "rows;";
  record.key.extent = 8;
  record.key.objective = "max gflops";
  record.spread = 0.02;
  record.trials = {
      {"tiles", {{"shape", "wide"}}, 31.5, "it crashed", {{"error", 3e-5}}, 29.5, true, "code", "other"}};
  record.measurements = {{"gflops", 7.25}, {"energy", 0.5}};
  record.notes = {"the device was busy", ""};
  record.disturbed = 2;
  record.exhausted = false;
  record.unfinished = true;
  record.static_shared_bytes = 4096;
  record.provenance = {{"source rows.hpp", "hash"}};
  record.why = "it had no record";
  return record;
}

inline detail::Bundle bundle_of(const std::vector<detail::Record>& records) {
  detail::Bundle bundle{records};
  for (const detail::Record& record : records) bundle.binaries[record.binary] = sample_binary(record.binary);
  return bundle;
}

inline void fill_cache(const std::string& folder, const std::vector<detail::Record>& records) {
  detail::Store store(folder, [](const std::string& warning) { ADD_FAILURE() << warning; });
  for (const detail::Record& record : records) {
    store.put_binary(record.binary, sample_binary(record.binary));
    store.put_record(record);
  }
}

inline std::vector<std::string> files_under(const std::string& folder, const std::string& suffix = "") {
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.path().string().ends_with(suffix)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

inline void make_format_7(const std::string& file) {
  std::string sealed = read_file(file);
  sealed[8] = 7;
  write_file(file, resealed(sealed));
}

}  // namespace kiln::test
