#include "jit/device/opencl/api.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "jit/compile/library.hpp"
#include "jit/compile/spirv_compiler.hpp"

namespace kiln::detail::opencl {
namespace {

Api load(const std::string& file) {
  require_own_llvm(std::filesystem::path(file).parent_path());
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw Error(ErrorKind::unavailable, dlerror());
  const auto require = [&]<class Function>(const char* symbol, Function& function) {
    function = reinterpret_cast<Function>(dlsym(library, symbol));
    if (function == nullptr)
      throw Error(ErrorKind::unavailable, fmt::format("{} has no {}, of OpenCL 2.1", file, symbol));
  };
  Api api;
#define KILN_BIND(member, symbol, ...) require(#symbol, api.member);
  KILN_OPENCL_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  return api;
}

std::vector<Api> load_all() {
  // In the other order, the bare name would find the library that is already loaded.
  std::vector<std::string> files = {"libOpenCL.so.1"};
  if (const std::string fetched = fetched_opencl(); !fetched.empty())
    files.push_back(fetched + "/lib/" + files[0]);
  if (const char* named = std::getenv("KILN_OPENCL"); named != nullptr && *named != '\0') files = {named};
  std::vector<Api> found;
  std::string why;
  for (const std::string& file : files) {
    try {
      found.push_back(load(file));
    } catch (const Error& error) {
      why = error.what();
    }
  }
  if (!found.empty()) return found;
  throw Error(ErrorKind::unavailable,
              fmt::format("OpenCL's loader cannot be used ({}). Install your GPU's OpenCL driver, or run "
                          "tools/setup opencl for one that runs on the CPU",
                          why));
}

constexpr int no_device_memory = -4;
constexpr int no_host_memory = -6;

constexpr auto status_names = std::to_array<std::pair<int, std::string_view>>({
    {-2, "CL_DEVICE_NOT_AVAILABLE"},
    {-3, "CL_COMPILER_NOT_AVAILABLE"},
    {no_device_memory, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {-5, "CL_OUT_OF_RESOURCES"},
    {no_host_memory, "CL_OUT_OF_HOST_MEMORY"},
    {-7, "CL_PROFILING_INFO_NOT_AVAILABLE"},
    {-11, "CL_BUILD_PROGRAM_FAILURE"},
    {-30, "CL_INVALID_VALUE"},
    {-42, "CL_INVALID_BINARY"},
    {-43, "CL_INVALID_BUILD_OPTIONS"},
    {-46, "CL_INVALID_KERNEL_NAME"},
    {-49, "CL_INVALID_ARG_INDEX"},
    {-50, "CL_INVALID_ARG_VALUE"},
    {-51, "CL_INVALID_ARG_SIZE"},
    {-52, "CL_INVALID_KERNEL_ARGS"},
    {-54, "CL_INVALID_WORK_GROUP_SIZE"},
    {-55, "CL_INVALID_WORK_ITEM_SIZE"},
    {-59, "CL_INVALID_OPERATION"},
    {-63, "CL_INVALID_GLOBAL_WORK_SIZE"},
});

}  // namespace

const std::vector<Api>& loaders() {
  static const std::vector<Api> all = load_all();
  return all;
}

void check(int status, std::string_view doing, ErrorKind kind) {
  if (status == 0) return;
  const auto* known = std::ranges::find(status_names, status, &std::pair<int, std::string_view>::first);
  throw Error(status == no_device_memory || status == no_host_memory ? ErrorKind::out_of_memory : kind,
              fmt::format("OpenCL could not {}: {} ({})", doing,
                          known != status_names.end() ? known->second : "an error", status));
}

}  // namespace kiln::detail::opencl
