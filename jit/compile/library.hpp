// Vendors' libraries, which are opened at run time and never closed.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <vector>

#include "kiln/error.hpp"

namespace kiln::detail {

// The value of an environment variable; empty if it has none.
std::string variable(const char* name);

struct LibraryHints {
  std::vector<std::string> names;  // the best first
  const char* chooser;  // the variable that may name a file or a folder, and then is all that counts
  std::vector<std::string> roots;  // with lib64 or lib in them; an empty one is skipped
  const char* installed;           // the folder that tools/setup makes, within deps/
};

struct LibrarySearch {
  std::vector<std::filesystem::path> files;  // one without a folder is for the loader to find
  std::string places;                        // for messages
};

// The loader's path, the roots, then deps/ in the build folder and beside the program.
LibrarySearch plan_search(const LibraryHints& hints);

inline void* open_library(const std::filesystem::path& file) {
  return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
}
std::string file_of(void* library);

// Throws unavailable if the libraries in this folder would get another folder's LLVM in place of their own,
// because it has the same name and is loaded. If that one serves another clang, LLVM ends the process.
void require_own_llvm(const std::filesystem::path& folder);

template <class Function>
void bind_symbol(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function == nullptr) throw Error(ErrorKind::unavailable, std::string("has no ") + symbol);
}

}  // namespace kiln::detail
