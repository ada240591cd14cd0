// Binaries as plain files, for disassemblers and profilers.
#include <fmt/core.h>

#include <set>
#include <system_error>

#include "jit/cache/layout.hpp"
#include "jit/cache/survey.hpp"
#include "jit/device/backend.hpp"
#include "kiln/cache.hpp"
#include "kiln/error.hpp"
#include "kiln/files.hpp"

namespace kiln {
namespace {

std::string_view suffix_of(const std::string& backend) {
  for (const detail::Backend* known : detail::backends()) {
    if (known->name == backend) return known->binary_suffix;
  }
  return ".bin";
}

std::string file_name(const detail::Record& record) {
  const detail::RecordKey& key = record.key;
  return fmt::format("{}-{}-{}-{}-{}{}", detail::plain_word(key.op), detail::plain_word(key.quant),
                     detail::plain_word(record.kernel), detail::plain_word(key.target), record.binary,
                     suffix_of(key.backend));
}

}  // namespace

std::vector<std::string> extract_binaries(const std::string& path, const std::string& folder,
                                          bool allow_shared) {
  const detail::Survey found = detail::survey_source(path, allow_shared);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error(ErrorKind::failed, fmt::format("cannot make {}: {}", folder, error.message()));

  std::set<std::string> done;
  std::vector<std::string> files;
  for (const detail::Record& record : found.contents.records) {
    if (!found.contents.binaries.contains(record.binary) || !done.insert(record.binary).second) continue;
    files.push_back((std::filesystem::path(folder) / file_name(record)).string());
    write_file_atomically(files.back(), detail::load_binary(path, found, record.binary));
  }
  return files;
}

}  // namespace kiln
