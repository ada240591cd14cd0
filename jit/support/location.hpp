// Where this code was loaded from, so that an installed kiln finds its own parts wherever it is moved.
#pragma once

#include <filesystem>

namespace kiln::detail {

// Empty if it cannot be told.
std::filesystem::path program_folder();
// Of the shared library or module that holds this code. Empty if the program itself does.
std::filesystem::path library_folder();

// Whether a file exists and belongs to root, this user, or the owner of the program or of the library. A
// build folder may be long gone, and a stranger may have made one of that name.
bool is_trusted(const std::filesystem::path& path);

}  // namespace kiln::detail
