#include "jit/support/location.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* program_file = "/proc/self/exe";

const fs::path& library_file() {
  static const fs::path file = [] {
    Dl_info info = {};
    void* map = nullptr;
    if (dladdr1(program_file, &info, &map, RTLD_DL_LINKMAP) == 0) return fs::path();
    std::error_code ignored;
    const char* name = static_cast<const link_map*>(map)->l_name;
    return *name != '\0' ? fs::canonical(name, ignored) : fs::path();
  }();
  return file;
}

bool is_owned_by(const char* file, uid_t owner) {
  struct stat status = {};
  return stat(file, &status) == 0 && status.st_uid == owner;
}

}  // namespace

fs::path program_folder() {
  std::error_code ignored;
  return fs::read_symlink(program_file, ignored).parent_path();
}

fs::path library_folder() { return library_file().parent_path(); }

bool is_trusted(const fs::path& path) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return false;
  return status.st_uid == 0 || status.st_uid == geteuid() || is_owned_by(program_file, status.st_uid) ||
         is_owned_by(library_file().c_str(), status.st_uid);
}

}  // namespace kiln::detail
