// The part of OpenCL 3.0 that kiln calls, declared here so that building kiln needs none of its headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/error.hpp"

struct _cl_platform_id;
struct _cl_device_id;
struct _cl_context;
struct _cl_command_queue;
struct _cl_program;
struct _cl_kernel;
struct _cl_event;

namespace kiln::detail::opencl {

using Size = std::size_t;
using Bits = std::uint64_t;

enum Query : unsigned {
  platform_version = 0x0901,
  platform_name = 0x0902,
  device_type = 0x1000,
  device_compute_units = 0x1002,
  device_work_group_size = 0x1004,
  device_largest_allocation = 0x1010,
  device_cache_size = 0x101E,
  device_memory_size = 0x101F,
  device_local_memory_size = 0x1023,
  device_name = 0x102B,
  driver_version = 0x102D,
  device_extensions = 0x1030,
  device_float_lanes = 0x103A,
  device_svm_capabilities = 0x1053,
  device_il_version = 0x105B,
  device_sub_group_sizes = 0x4108,
  program_binary_sizes = 0x1165,
  program_binaries = 0x1166,
  program_build_log = 0x1183,
  kernel_argument_count = 0x1191,
  argument_space = 0x1196,
  argument_type = 0x1198,
  kernel_work_group_size = 0x11B0,
  kernel_local_memory_size = 0x11B2,
  kernel_svm_pointers = 0x11B6,
  event_status = 0x11D3,
  event_start = 0x1282,
  event_end = 0x1283,
};

// The last three parameters of a function that queues a command.
#define KILN_CL_EVENTS unsigned, _cl_event* const*, _cl_event**
// The last three of one that answers a query.
#define KILN_CL_ANSWER Size, void*, Size*

// X(member, symbol, result, parameters...)
#define KILN_OPENCL_FUNCTIONS(X)                                                                           \
  X(platforms, clGetPlatformIDs, int, unsigned, _cl_platform_id**, unsigned*)                              \
  X(platform_info, clGetPlatformInfo, int, _cl_platform_id*, unsigned, KILN_CL_ANSWER)                     \
  X(devices, clGetDeviceIDs, int, _cl_platform_id*, Bits, unsigned, _cl_device_id**, unsigned*)            \
  X(device_info, clGetDeviceInfo, int, _cl_device_id*, unsigned, KILN_CL_ANSWER)                           \
  X(create_context, clCreateContext, _cl_context*, const std::intptr_t*, unsigned, _cl_device_id* const*,  \
    void (*)(const char*, const void*, Size, void*), void*, int*)                                          \
  X(release_context, clReleaseContext, int, _cl_context*)                                                  \
  X(create_queue, clCreateCommandQueueWithProperties, _cl_command_queue*, _cl_context*, _cl_device_id*,    \
    const Bits*, int*)                                                                                     \
  X(release_queue, clReleaseCommandQueue, int, _cl_command_queue*)                                         \
  X(flush, clFlush, int, _cl_command_queue*)                                                               \
  X(finish, clFinish, int, _cl_command_queue*)                                                             \
  X(allocate, clSVMAlloc, void*, _cl_context*, Bits, Size, unsigned)                                       \
  X(free, clSVMFree, void, _cl_context*, void*)                                                            \
  X(copy, clEnqueueSVMMemcpy, int, _cl_command_queue*, unsigned, void*, const void*, Size, KILN_CL_EVENTS) \
  X(fill, clEnqueueSVMMemFill, int, _cl_command_queue*, void*, const void*, Size, Size, KILN_CL_EVENTS)    \
  X(program_of_source, clCreateProgramWithSource, _cl_program*, _cl_context*, unsigned, const char**,      \
    const Size*, int*)                                                                                     \
  X(program_of_il, clCreateProgramWithIL, _cl_program*, _cl_context*, const void*, Size, int*)             \
  X(program_of_binary, clCreateProgramWithBinary, _cl_program*, _cl_context*, unsigned,                    \
    _cl_device_id* const*, const Size*, const unsigned char**, int*, int*)                                 \
  X(build, clBuildProgram, int, _cl_program*, unsigned, _cl_device_id* const*, const char*,                \
    void (*)(_cl_program*, void*), void*)                                                                  \
  X(program_info, clGetProgramInfo, int, _cl_program*, unsigned, KILN_CL_ANSWER)                           \
  X(build_info, clGetProgramBuildInfo, int, _cl_program*, _cl_device_id*, unsigned, KILN_CL_ANSWER)        \
  X(release_program, clReleaseProgram, int, _cl_program*)                                                  \
  X(create_kernel, clCreateKernel, _cl_kernel*, _cl_program*, const char*, int*)                           \
  X(kernel_info, clGetKernelInfo, int, _cl_kernel*, unsigned, KILN_CL_ANSWER)                              \
  X(argument_info, clGetKernelArgInfo, int, _cl_kernel*, unsigned, unsigned, KILN_CL_ANSWER)               \
  X(work_group_info, clGetKernelWorkGroupInfo, int, _cl_kernel*, _cl_device_id*, unsigned, KILN_CL_ANSWER) \
  X(set_argument, clSetKernelArg, int, _cl_kernel*, unsigned, Size, const void*)                           \
  X(set_pointer, clSetKernelArgSVMPointer, int, _cl_kernel*, unsigned, const void*)                        \
  X(set_launch_info, clSetKernelExecInfo, int, _cl_kernel*, unsigned, Size, const void*)                   \
  X(release_kernel, clReleaseKernel, int, _cl_kernel*)                                                     \
  X(launch, clEnqueueNDRangeKernel, int, _cl_command_queue*, _cl_kernel*, unsigned, const Size*,           \
    const Size*, const Size*, KILN_CL_EVENTS)                                                              \
  X(mark, clEnqueueMarkerWithWaitList, int, _cl_command_queue*, KILN_CL_EVENTS)                            \
  X(event_info, clGetEventInfo, int, _cl_event*, unsigned, KILN_CL_ANSWER)                                 \
  X(event_time, clGetEventProfilingInfo, int, _cl_event*, unsigned, KILN_CL_ANSWER)                        \
  X(release_event, clReleaseEvent, int, _cl_event*)

// One ICD loader.
struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are types and names
#define KILN_DECLARE(member, symbol, result, ...) result (*member)(__VA_ARGS__) = nullptr;
  KILN_OPENCL_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

// $KILN_OPENCL if that is set; else the system's loader and that of tools/setup, which knows only its own
// PoCL. Throws unavailable if there is none.
const std::vector<Api>& loaders();

// Throws `kind`, or out_of_memory, unless the status is 0.
void check(int status, std::string_view doing, ErrorKind kind = ErrorKind::failed);

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

// `ask(arguments..., size, answer, size_out)`. What a driver does not know is 0, or empty.
template <class T, class Ask, class... Arguments>
T value_of(Ask ask, Arguments... arguments) {
  T value{};
  return ask(arguments..., sizeof value, &value, nullptr) == 0 ? value : T{};
}

template <class T, class Ask, class... Arguments>
std::vector<T> values_of(Ask ask, Arguments... arguments) {
  Size bytes = 0;
  if (ask(arguments..., 0, nullptr, &bytes) != 0 || bytes < sizeof(T)) return {};
  std::vector<T> values(bytes / sizeof(T));
  if (ask(arguments..., values.size() * sizeof(T), values.data(), nullptr) != 0) values.clear();
  return values;
}

template <class Ask, class... Arguments>
std::string text_of(Ask ask, Arguments... arguments) {
  const std::vector<char> letters = values_of<char>(ask, arguments...);
  std::string text(letters.begin(), letters.end());
  text.erase(text.find_last_not_of(std::string_view("\0 \n", 3)) + 1);
  return text;
}

}  // namespace kiln::detail::opencl
