// libnvrtc, opened at run time. kiln builds without nvrtc.h; a test holds these declarations against it.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

struct _nvrtcProgram;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming): NVRTC's name

namespace kiln::detail {

// member, symbol, type
#define KILN_NVRTC_FUNCTIONS(X)                                                                  \
  X(get_version, nvrtcVersion, int(int*, int*))                                                  \
  X(error_string, nvrtcGetErrorString, const char*(int))                                         \
  X(count_archs, nvrtcGetNumSupportedArchs, int(int*))                                           \
  X(get_archs, nvrtcGetSupportedArchs, int(int*))                                                \
  X(create, nvrtcCreateProgram,                                                                  \
    int(_nvrtcProgram**, const char*, const char*, int, const char* const*, const char* const*)) \
  X(destroy, nvrtcDestroyProgram, int(_nvrtcProgram**))                                          \
  X(compile, nvrtcCompileProgram, int(_nvrtcProgram*, int, const char* const*))                  \
  X(log_size, nvrtcGetProgramLogSize, int(_nvrtcProgram*, std::size_t*))                         \
  X(get_log, nvrtcGetProgramLog, int(_nvrtcProgram*, char*))                                     \
  X(cubin_size, nvrtcGetCUBINSize, int(_nvrtcProgram*, std::size_t*))                            \
  X(get_cubin, nvrtcGetCUBIN, int(_nvrtcProgram*, char*))

// Its code stays loaded for the life of the process, so copies of this may go anywhere.
struct Nvrtc {
  static constexpr int out_of_memory = 1;
  static constexpr int invalid_option = 5;
  static constexpr int compilation_failed = 6;
  static constexpr int builtins_failed = 7;
  static constexpr int internal_error = 11;

#define KILN_DECLARE(member, symbol, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
  KILN_NVRTC_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  int (*set_flow_callback)(_nvrtcProgram*, int (*)(void*, void*), void*) = nullptr;  // null before CUDA 12.8
  // Only plain kernels need these two, so they may be null.
  int (*add_name)(_nvrtcProgram*, const char*) = nullptr;
  int (*lowered_name)(_nvrtcProgram*, const char*, const char**) = nullptr;

  std::string path;
  int version = 0;    // as the driver counts: 13000
  std::string build;  // tells apart two builds of one version
  std::vector<int> archs;
};

// "13.0"
std::string cuda_version_text(int version);

// The folders of the CUDA toolkit's headers: beside the NVRTC at `library`, else wherever NVRTC is looked
// for. Empty if there are none.
std::vector<std::string> toolkit_includes(const std::string& library = {});

// The first NVRTC against which `objection` has nothing to say. If $KILN_NVRTC names a file or a folder, no
// other place is tried. Throws unavailable, with every objection or every place looked at, after `purpose`.
Nvrtc find_nvrtc(const std::function<std::string(const Nvrtc&)>& objection, const std::string& purpose);

}  // namespace kiln::detail
