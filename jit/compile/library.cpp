#include "jit/compile/library.hpp"

#include <link.h>

#include <cstdlib>
#include <set>

#include "jit/support/location.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

// An empty folder stands for the loader's own path.
std::vector<fs::path> default_folders(const LibraryHints& hints) {
  std::vector<fs::path> folders = {""};
  for (const fs::path root : hints.roots) {
    if (!root.empty()) folders.insert(folders.end(), {root / "lib64", root / "lib"});
  }
  std::vector<fs::path> nearby = {fs::path(KILN_DEPS_DIR) / hints.installed};
  const fs::path program = program_folder();
  for (const fs::path& folder : {program, program.parent_path()})
    nearby.push_back(folder / "deps" / hints.installed);
  // Under kiln's own prefix, as in a conda environment, or from pip beside the Python package.
  const fs::path library = library_folder();
  for (const char* inside : {"lib", "nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"})
    nearby.push_back((library.empty() ? program : library).parent_path() / inside);
  for (const fs::path& folder : nearby) {
    if (folder.is_absolute() && is_trusted(folder)) folders.push_back(folder);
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

void require_own_llvm(const fs::path& folder) {
  std::vector<fs::path> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* files) {
        static_cast<std::vector<fs::path>*>(files)->emplace_back(library->dlpi_name);
        return 0;
      },
      &loaded);
  std::error_code ignored;
  for (const fs::path& file : loaded) {
    if (!folder.empty() && file.filename().string().starts_with("libLLVM.so") &&
        fs::exists(folder / file.filename(), ignored) &&
        !fs::equivalent(folder, file.parent_path(), ignored)) {
      throw Error(ErrorKind::unavailable, "the LLVM in " + folder.string() + " cannot share a process with " +
                                              file.lexically_normal().string() +
                                              ", which is loaded; use each in a process of its own");
    }
  }
}

}  // namespace kiln::detail
