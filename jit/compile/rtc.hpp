// What NVRTC and hipRTC have in common, which is all but their names: one compilation, with a time limit.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "jit/compile/directions.hpp"
#include "kiln/workload.hpp"

struct _nvrtcProgram;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming): NVRTC's name

namespace kiln::detail {

// member, NVRTC's symbol, hipRTC's, type
#define KILN_RTC_FUNCTIONS(X)                                                                         \
  X(get_version, nvrtcVersion, hiprtcVersion, int(int*, int*))                                        \
  X(error_string, nvrtcGetErrorString, hiprtcGetErrorString, const char*(int))                        \
  X(create, nvrtcCreateProgram, hiprtcCreateProgram,                                                  \
    int(_nvrtcProgram**, const char*, const char*, int, const char* const*, const char* const*))      \
  X(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, int(_nvrtcProgram**))                         \
  X(compile, nvrtcCompileProgram, hiprtcCompileProgram, int(_nvrtcProgram*, int, const char* const*)) \
  X(log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, int(_nvrtcProgram*, std::size_t*))     \
  X(get_log, nvrtcGetProgramLog, hiprtcGetProgramLog, int(_nvrtcProgram*, char*))                     \
  X(binary_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, int(_nvrtcProgram*, std::size_t*))             \
  X(get_binary, nvrtcGetCUBIN, hiprtcGetCode, int(_nvrtcProgram*, char*))

// Its code stays loaded for the life of the process, so copies of this may go anywhere.
struct Rtc {
  static constexpr int out_of_memory = 1;
  static constexpr int invalid_option = 5;
  static constexpr int compilation_failed = 6;
  static constexpr int builtins_failed = 7;
  static constexpr int internal_error = 11;

#define KILN_DECLARE(member, nvrtc, hiprtc, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
  KILN_RTC_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  // Null before CUDA 12.8, and for hipRTC.
  int (*set_flow_callback)(_nvrtcProgram*, int (*)(void*, void*), void*) = nullptr;
  // Only plain kernels need these two, so they may be null.
  int (*add_name)(_nvrtcProgram*, const char*) = nullptr;
  int (*lowered_name)(_nvrtcProgram*, const char*, const char**) = nullptr;
  bool lacks_c_headers = false;

  std::string title;    // "NVRTC 13.0"
  std::string product;  // "CUBIN"
  std::string path;
};

// As Compiler::compile_as. `options` already has those of the directions.
Bytes compile_with(const Rtc& rtc, const std::string& source, const std::vector<std::string>& options,
                   std::chrono::milliseconds limit, const Directions& directions = {});

}  // namespace kiln::detail
