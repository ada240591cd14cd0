// The headers of a program's own kernels, carried inside it. CMake's kiln_embed_kernels() writes the calls.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln::detail {

// Keeps a copy, which every tuner finds by `name` if no folder of Options::include_dirs has such a file.
void add_program_source(std::string_view name, std::string_view text);

// Throws invalid_input if different texts were added under that name.
std::optional<std::string> find_program_source(const std::string& name);

}  // namespace kiln::detail
