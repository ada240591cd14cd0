// Records and binaries in one relocatable file.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "jit/cache/record.hpp"
#include "kiln/options.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

struct Bundle {
  std::vector<Record> records;  // candidates may share a key, and keep their order
  std::map<std::string, Bytes> binaries;
};

// These throw invalid_input, naming the bundle, if it is missing, foreign, damaged or of a newer format.
Bundle read_bundle(const std::string& file);
Bundle read_bundle_image(std::span<const std::byte> image, const std::string& name = "in memory");
// The options' files, then their images, as one.
Bundle read_bundles(const Options& options);

// The bytes of its file. Throws failed past the limit of size.
Bytes image_of(const Bundle& bundle);

// Replaces `file` atomically, and returns its size. The same bundle gives the same bytes.
std::uint64_t write_bundle(const Bundle& bundle, const std::string& file);

}  // namespace kiln::detail
