#include "jit/worker/program.hpp"

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <vector>

#include "jit/compile/process.hpp"
#include "jit/support/location.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

// It names the running program even after its file was replaced or removed.
constexpr const char* this_program = "/proc/self/exe";

std::atomic<bool> is_own_worker = false;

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
  std::vector<fs::path> folders;
  if (const fs::path library = library_folder(); !library.empty())
    folders = {library, (library / KILN_LIBRARY_TO_PROGRAMS).lexically_normal()};
  folders.insert(folders.end(), {program_folder(), KILN_BUILD_FOLDER, KILN_INSTALL_FOLDER});
  for (const fs::path& folder : folders) {
    const fs::path program = folder / "kiln-worker";
    if (is_trusted(program) && find_program(program.string())) return program.string();
  }
  return {};
}

}  // namespace kiln::detail
