// One checked pass over everything in a cache folder or a bundle.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "jit/cache/bundle.hpp"
#include "kiln/cache.hpp"

namespace kiln::detail {

struct Survey {
  // The sound entries. Of a folder's binaries only the keys are there, until load_binary is asked.
  Bundle contents;
  CacheReport report;
};

CacheRecord describe_record(const Record& record, bool has_binary);

bool is_bundle_path(const std::string& path);
std::uint64_t size_on_disk(const std::filesystem::path& file);

// Throws invalid_input for a bundle that cannot be read, or a folder that cannot be listed.
Survey survey(const std::string& path);
// For taking code out of `path`: it must also exist, and be closed to other users unless that is allowed.
Survey survey_source(const std::string& path, bool allow_shared);

// One of the binaries that the survey of `path` found. Throws failed if it has been removed since.
Bytes load_binary(const std::string& path, const Survey& found, const std::string& key);

}  // namespace kiln::detail
