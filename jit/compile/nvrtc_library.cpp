#include "jit/compile/nvrtc_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <span>
#include <sstream>

#include "jit/compile/elf.hpp"
#include "jit/compile/library.hpp"
#include "jit/support/hash.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

LibraryHints nvrtc_hints() {
  return {.names = {"libnvrtc.so.13", "libnvrtc.so.12"},
          .chooser = "KILN_NVRTC",
          .roots = {variable("CUDA_HOME"), variable("CUDA_PATH"), "/usr/local/cuda"},
          .installed = "lib"};
}

const link_map& map_of(void* library) {
  link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *map;
}

// The GNU build id of a loaded library, or else the hash of its file.
std::string build_of(void* library) {
  struct Query {
    const link_map* map;
    std::string id;
  } query{&map_of(library), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t /*size*/, void* data) {
        auto& [map, id] = *static_cast<Query*>(data);
        if (info->dlpi_addr != map->l_addr) return 0;
        for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type != PT_NOTE || !id.empty()) continue;
          // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
          const auto* notes = reinterpret_cast<const char*>(map->l_addr + segment.p_vaddr);
          id = elf::build_id_in({notes, segment.p_memsz});
        }
        return 1;
      },
      &query);
  if (!query.id.empty()) return query.id;
  std::ostringstream contents;
  contents << std::ifstream(query.map->l_name, std::ios::binary).rdbuf();
  return hash_text(contents.view());
}

// NVRTC opens this by name alone, which finds it in a folder of its own only if it is loaded already.
void* open_builtins(const Nvrtc& nvrtc) {
  const std::string name = "libnvrtc-builtins.so." + cuda_version_text(nvrtc.version);
  std::error_code error;
  for (const fs::path& file : {fs::path(nvrtc.path).replace_filename(name),
                               fs::canonical(nvrtc.path, error).replace_filename(name), fs::path(name)}) {
    if (void* library = open_library(file)) return library;
  }
  throw Error(ErrorKind::unavailable,
              "needs " + name + ", which is neither beside it nor on the loader's path");
}

Nvrtc bind_nvrtc(void* library) {
  Nvrtc nvrtc;
  nvrtc.path = file_of(library);
#define KILN_BIND(member, symbol, ...) bind_symbol(library, #symbol, nvrtc.member);
  KILN_RTC_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  bind_symbol(library, "nvrtcGetNumSupportedArchs", nvrtc.count_archs);
  bind_symbol(library, "nvrtcGetSupportedArchs", nvrtc.get_archs);
  nvrtc.set_flow_callback =
      reinterpret_cast<decltype(nvrtc.set_flow_callback)>(dlsym(library, "nvrtcSetFlowCallback"));
  nvrtc.lacks_c_headers = true;
  nvrtc.add_name = reinterpret_cast<decltype(nvrtc.add_name)>(dlsym(library, "nvrtcAddNameExpression"));
  nvrtc.lowered_name = reinterpret_cast<decltype(nvrtc.lowered_name)>(dlsym(library, "nvrtcGetLoweredName"));

  int major = 0;
  int minor = 0;
  int count = 0;
  if (nvrtc.get_version(&major, &minor) != 0 || nvrtc.count_archs(&count) != 0 || count <= 0)
    throw Error(ErrorKind::unavailable, "does not answer; it may be the toolkit's stub");
  nvrtc.version = major * 1000 + minor * 10;
  nvrtc.title = "NVRTC " + cuda_version_text(nvrtc.version);
  nvrtc.product = "CUBIN";
  nvrtc.archs.resize(static_cast<std::size_t>(count));
  nvrtc.get_archs(nvrtc.archs.data());
  if (major < 12) throw Error(ErrorKind::unavailable, "is older than CUDA 12, the first with C++20");
  nvrtc.build = build_of(library) + "+" + build_of(open_builtins(nvrtc));
  return nvrtc;
}

}  // namespace

std::string cuda_version_text(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::vector<std::string> toolkit_includes(const std::string& library) {
  std::error_code error;
  std::vector<fs::path> files = plan_search(nvrtc_hints()).files;
  files.insert(files.begin(), {library, fs::canonical(library, error)});
  for (const fs::path& file : files) {
    const fs::path folder = file.parent_path();
    if (folder.empty()) continue;
    // The second is where NVIDIA's wheels for CUDA 12 have them, and the third where Debian does.
    for (const char* relative : {"../include", "../../cuda_runtime/include", "../../include"}) {
      const fs::path include = (folder / relative).lexically_normal();
      if (!fs::exists(include / "cuda_fp16.h", error)) continue;
      if (fs::is_directory(include / "cccl", error)) return {include, include / "cccl"};
      return {include};
    }
  }
  return {};
}

Nvrtc find_nvrtc(const std::function<std::string(const Nvrtc&)>& objection, const std::string& purpose) {
  const LibraryHints hints = nvrtc_hints();
  const LibrarySearch search = plan_search(hints);
  std::set<void*> seen;
  std::vector<std::string> objections;
  for (const fs::path& file : search.files) {
    void* library = open_library(file);
    if (library == nullptr) {
      std::error_code error;
      if (file.has_parent_path() && fs::exists(file, error)) objections.emplace_back(dlerror());
      continue;
    }
    if (!seen.insert(library).second) continue;
    try {
      Nvrtc nvrtc = bind_nvrtc(library);
      const std::string why = objection(nvrtc);
      if (why.empty()) return nvrtc;
      objections.push_back(
          fmt::format("NVRTC {} ({}) {}", cuda_version_text(nvrtc.version), nvrtc.path, why));
    } catch (const Error& error) {
      objections.push_back(fmt::format("{} {}", file_of(library), error.what()));
    }
  }
  if (objections.empty()) {
    throw Error(ErrorKind::unavailable,
                fmt::format("cannot compile {}: NVRTC ({}) was not found in {}. Run tools/setup, set "
                            "$KILN_NVRTC to its folder, or use a prebuilt bundle",
                            purpose, fmt::join(hints.names, " or "), search.places));
  }
  throw Error(ErrorKind::unavailable,
              fmt::format("cannot compile {}: {}. Set $KILN_NVRTC to the folder of an NVRTC that suits",
                          purpose, fmt::join(objections, "; ")));
}

}  // namespace kiln::detail
