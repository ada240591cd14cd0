#include "jit/worker/program.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "jit/compile/process.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

// It names the running program even after its file was replaced or removed.
constexpr const char* this_program = "/proc/self/exe";

std::atomic<bool> is_own_worker = false;

// A build folder may be long gone, and a stranger may have made one of that name.
bool is_trusted(const fs::path& program) {
  struct stat own = {};
  struct stat status = {};
  if (stat(this_program, &own) != 0 || lstat(program.c_str(), &status) != 0) return false;
  return (status.st_uid == 0 || status.st_uid == geteuid() || status.st_uid == own.st_uid) &&
         find_program(program.string());
}

// Such variants load only into a program that was built with the same sanitizer.
bool variants_are_sanitized() {
  const char* flags = std::getenv("KILN_CXXFLAGS");
  return flags != nullptr && std::string_view(flags).find("-fsanitize") != std::string_view::npos;
}

}  // namespace

void be_own_worker() { is_own_worker = true; }

std::string find_worker(const std::optional<std::string>& asked) {
  if (asked) {
    if (asked->empty()) return {};
    if (const auto found = find_program(*asked)) return *found;
    throw Error(ErrorKind::invalid_input, "the worker '" + *asked +
                                              "' is no program that can be run; name kiln-worker, or give "
                                              "an empty name to run variants in this process");
  }
  if (is_own_worker) return this_program;
  if (variants_are_sanitized()) return {};
  std::error_code ignored;
  for (const fs::path& folder : {fs::read_symlink(this_program, ignored).parent_path(),
                                 fs::path(KILN_BUILD_FOLDER), fs::path(KILN_INSTALL_FOLDER)}) {
    if (const fs::path program = folder / "kiln-worker"; is_trusted(program)) return program.string();
  }
  return {};
}

}  // namespace kiln::detail
