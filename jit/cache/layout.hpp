// The names in a cache folder:
//   records/<operation>/<type>-<sizes>-<hash of the problem>/<hash of the key>.record
//   binaries/<key>.binary
//   advisor/advisor.kiln, advisor/<hash of the hardware>.samples
// A problem's sizes are in its folder's name, so that the nearest ones are found without opening a file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "jit/cache/record.hpp"

namespace kiln::detail {

inline constexpr std::string_view records_folder = "records";
inline constexpr std::string_view binaries_folder = "binaries";
inline constexpr std::string_view journal_folder = "journal";  // of variants that crashed or hung
inline constexpr std::string_view advisor_folder = "advisor";
inline constexpr std::string_view advisor_name = "advisor.kiln";
inline constexpr std::string_view samples_suffix = ".samples";
inline constexpr std::string_view record_suffix = ".record";
inline constexpr std::string_view binary_suffix = ".binary";
inline constexpr std::string_view set_aside_suffix = ".kiln-damaged";

// Only letters, digits and '_'. A record's words may come from a file, and must not steer a path.
std::string plain_word(std::string_view word);

// Relative to the root.
std::filesystem::path problem_folder(const RecordKey& key);
bool is_problem_folder(const std::filesystem::path& folder);

// The problem of `key` first, then those of its type; each part by the ratios of their sizes to its own.
void sort_by_nearness(std::vector<std::filesystem::path>& problem_folders, const RecordKey& key);

}  // namespace kiln::detail
