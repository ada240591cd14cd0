#include "jit/compile/library.hpp"

#include <link.h>

#include <cstdlib>
#include <set>

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

// An empty folder stands for the loader's own path.
std::vector<fs::path> default_folders(const LibraryHints& hints) {
  std::vector<fs::path> folders = {""};
  for (const fs::path root : hints.roots) {
    if (!root.empty()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  }
  folders.push_back(fs::path(KILN_DEPS_DIR) / hints.installed);
  std::error_code error;
  const fs::path program = fs::read_symlink("/proc/self/exe", error).parent_path();
  if (!error) {
    for (const fs::path& folder : {program, program.parent_path()})
      folders.push_back(folder / "deps" / hints.installed);
  }
  std::set<fs::path> seen;
  std::erase_if(folders, [&](const fs::path& folder) { return !seen.insert(folder).second; });
  return folders;
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

LibrarySearch plan_search(const LibraryHints& hints) {
  LibrarySearch search;
  const auto add_folder = [&](const fs::path& folder) {
    for (const std::string& name : hints.names) search.files.push_back(folder / name);
  };
  if (const std::string chosen = variable(hints.chooser); !chosen.empty()) {
    std::error_code error;
    const fs::path path = fs::absolute(chosen, error);
    fs::is_directory(path, error) ? add_folder(path) : search.files.push_back(path);
    search.places = chosen + ", which $" + hints.chooser + " names";
    return search;
  }
  for (const fs::path& folder : default_folders(hints)) {
    add_folder(folder);
    search.places += folder.empty() ? "the loader's path" : ", " + folder.string();
  }
  return search;
}

std::string file_of(void* library) {
  link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return map->l_name;
}

}  // namespace kiln::detail
