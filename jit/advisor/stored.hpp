// The stored forms of an advisor and of samples: JSON, alone or in a sealed file.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "jit/advisor/knowledge.hpp"
#include "jit/cache/envelope.hpp"
#include "jit/formats/json.hpp"

namespace kiln::advisor {

// All that read throw invalid_input, with `name`.
std::string knowledge_json(const Knowledge& knowledge);
Knowledge knowledge_from(std::string_view json, std::string_view name);
std::string samples_json(std::span<const Run> samples);
std::vector<Run> samples_from(std::string_view json, std::string_view name);
std::vector<Run> samples_from(const detail::JsonValue& json, std::string_view name);

bool is_sealed(std::string_view bytes);
// The JSON in a file's bytes, whether they are sealed or plain.
std::string opened(std::string bytes, detail::EntryKind kind, std::string_view name);
void write_sealed(const std::string& file, detail::EntryKind kind, std::string_view json);

// Where a cache folder keeps the advisor and the samples.
std::string folder_in(const std::string& cache);
void make_folder_in(const std::string& cache);
// The JSON of one of the files there. Throws BadEntry.
std::string read_in_cache(const std::string& file);

}  // namespace kiln::advisor
