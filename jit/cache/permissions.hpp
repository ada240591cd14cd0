// Who may get at a folder.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>

namespace kiln::detail {

// With its parents. `exact` overrides the umask. Throws std::system_error.
void make_folders(const std::filesystem::path& folder, mode_t mode, bool exact);

// The folder's mode, if other users can write to it.
std::optional<mode_t> mode_if_shared(const std::filesystem::path& folder);
// Whether no other user can enter it.
bool is_private(const std::filesystem::path& folder);

}  // namespace kiln::detail
