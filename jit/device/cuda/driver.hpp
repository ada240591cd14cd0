// libcuda, opened at run time. kiln builds without cuda.h; a test holds these declarations against it.
//
// HIP mirrors this interface, down to its statuses. So rocm/ fills in the same table, and has the contexts,
// devices, modules and events of this folder.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>

#include "kiln/error.hpp"

// NOLINTBEGIN(readability-identifier-naming): the driver's names
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace kiln::detail::cuda {

using Address = unsigned long long;

// member, symbol, parameters. Each returns a status; the driver's enumerations are ints here.
#define KILN_DRIVER_FUNCTIONS(X)                                                                       \
  X(init, cuInit, unsigned)                                                                            \
  X(get_version, cuDriverGetVersion, int*)                                                             \
  X(error_name, cuGetErrorName, int, const char**)                                                     \
  X(device_count, cuDeviceGetCount, int*)                                                              \
  X(device_get, cuDeviceGet, int*, int)                                                                \
  X(device_name, cuDeviceGetName, char*, int, int)                                                     \
  X(device_memory, cuDeviceTotalMem_v2, std::size_t*, int)                                             \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                            \
  X(primary_retain, cuDevicePrimaryCtxRetain, CUctx_st**, int)                                         \
  X(primary_release, cuDevicePrimaryCtxRelease_v2, int)                                                \
  X(primary_state, cuDevicePrimaryCtxGetState, int, unsigned*, int*)                                   \
  X(context_current, cuCtxGetCurrent, CUctx_st**)                                                      \
  X(context_device, cuCtxGetDevice, int*)                                                              \
  X(context_push, cuCtxPushCurrent_v2, CUctx_st*)                                                      \
  X(context_pop, cuCtxPopCurrent_v2, CUctx_st**)                                                       \
  X(allocate, cuMemAlloc_v2, Address*, std::size_t)                                                    \
  X(free, cuMemFree_v2, Address)                                                                       \
  X(write, cuMemcpyHtoDAsync_v2, Address, const void*, std::size_t, CUstream_st*)                      \
  X(read, cuMemcpyDtoHAsync_v2, void*, Address, std::size_t, CUstream_st*)                             \
  X(copy, cuMemcpyDtoDAsync_v2, Address, Address, std::size_t, CUstream_st*)                           \
  X(fill, cuMemsetD8Async, Address, unsigned char, std::size_t, CUstream_st*)                          \
  X(module_load, cuModuleLoadData, CUmod_st**, const void*)                                            \
  X(module_unload, cuModuleUnload, CUmod_st*)                                                          \
  X(module_function, cuModuleGetFunction, CUfunc_st**, CUmod_st*, const char*)                         \
  X(module_global, cuModuleGetGlobal_v2, Address*, std::size_t*, CUmod_st*, const char*)               \
  X(function_set, cuFuncSetAttribute, CUfunc_st*, int, int)                                            \
  X(launch, cuLaunchKernel, CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,    \
    unsigned, CUstream_st*, void**, void**)                                                            \
  X(stream_create, cuStreamCreate, CUstream_st**, unsigned)                                            \
  X(stream_destroy, cuStreamDestroy_v2, CUstream_st*)                                                  \
  X(stream_wait, cuStreamSynchronize, CUstream_st*)                                                    \
  X(is_capturing, cuStreamIsCapturing, CUstream_st*, int*)                                             \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)                                    \
  X(begin_capture, cuStreamBeginCapture_v2, CUstream_st*, int)                                         \
  X(end_capture, cuStreamEndCapture, CUstream_st*, CUgraph_st**)                                       \
  X(graph_destroy, cuGraphDestroy, CUgraph_st*)                                                        \
  X(graph_instantiate, cuGraphInstantiateWithFlags, CUgraphExec_st**, CUgraph_st*, unsigned long long) \
  X(graph_upload, cuGraphUpload, CUgraphExec_st*, CUstream_st*)                                        \
  X(graph_launch, cuGraphLaunch, CUgraphExec_st*, CUstream_st*)                                        \
  X(executable_destroy, cuGraphExecDestroy, CUgraphExec_st*)                                           \
  X(event_create, cuEventCreate, CUevent_st**, unsigned)                                               \
  X(event_destroy, cuEventDestroy_v2, CUevent_st*)                                                     \
  X(event_record, cuEventRecordWithFlags, CUevent_st*, CUstream_st*, unsigned)

// ours, the driver's, value
#define KILN_DRIVER_CONSTANTS(X)                                                       \
  X(invalid_value, CUDA_ERROR_INVALID_VALUE, 1)                                        \
  X(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                        \
  X(not_initialized, CUDA_ERROR_NOT_INITIALIZED, 3)                                    \
  X(stub_library, CUDA_ERROR_STUB_LIBRARY, 34)                                         \
  X(no_device, CUDA_ERROR_NO_DEVICE, 100)                                              \
  X(invalid_image, CUDA_ERROR_INVALID_IMAGE, 200)                                      \
  X(invalid_context, CUDA_ERROR_INVALID_CONTEXT, 201)                                  \
  X(no_binary, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                      \
  X(ecc_uncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                              \
  X(invalid_source, CUDA_ERROR_INVALID_SOURCE, 300)                                    \
  X(invalid_handle, CUDA_ERROR_INVALID_HANDLE, 400)                                    \
  X(not_ready, CUDA_ERROR_NOT_READY, 600)                                              \
  X(illegal_address, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                  \
  X(out_of_resources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                         \
  X(launch_timeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                    \
  X(context_destroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                           \
  X(failed_assert, CUDA_ERROR_ASSERT, 710)                                             \
  X(stack_error, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                 \
  X(launch_failed, CUDA_ERROR_LAUNCH_FAILED, 719)                                      \
  X(driver_mismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                           \
  X(capture_implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                         \
  X(attribute_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                   \
  X(attribute_warp_size, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                            \
  X(attribute_registers, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 12)              \
  X(attribute_clock_khz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                           \
  X(attribute_units, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                     \
  X(attribute_pci_bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 33)                             \
  X(attribute_pci_device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 34)                       \
  X(attribute_pci_domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 50)                       \
  X(attribute_memory_khz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                   \
  X(attribute_bus_bits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)               \
  X(attribute_l2_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                         \
  X(attribute_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                 \
  X(attribute_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                 \
  X(attribute_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(function_dynamic_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)       \
  X(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1)                                    \
  X(capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                \
  X(record_as_node, CU_EVENT_RECORD_EXTERNAL, 1)

#define KILN_DECLARE(name, theirs, value) inline constexpr int name = value;
KILN_DRIVER_CONSTANTS(KILN_DECLARE)
#undef KILN_DECLARE

// After these the driver answers every call with the same status.
constexpr bool is_sticky(int status) {
  return status == illegal_address || status == launch_timeout || status == failed_assert ||
         status == ecc_uncorrectable || (status >= stack_error && status <= launch_failed);
}

struct Driver {
#define KILN_DECLARE(member, symbol, ...) std::add_pointer_t<int(__VA_ARGS__)> member = nullptr;
  KILN_DRIVER_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  int (*event_elapsed)(float*, CUevent_st*, CUevent_st*) = nullptr;  // its symbol changed in CUDA 12.8
  int (*function_load)(CUfunc_st*) = nullptr;                        // null before CUDA 12.4
  // HIP's only, where events inside a graph keep no time. The stream's later work waits for the function.
  int (*call_on_host)(CUstream_st*, void (*)(void*), void*) = nullptr;
  // What to do about a status, as a sentence after a full stop; or nothing.
  const char* (*advice_for)(int status) = nullptr;

  // The newest CUDA that it supports: 13000.
  [[nodiscard]] int version() const;

  // Throws unless `status` is success. `doing` completes "cannot ...". Most statuses have a kind of their
  // own; `kind` is for those that blame the call's arguments.
  void check(int status, const char* doing, ErrorKind kind = ErrorKind::failed) const {
    if (status != 0) fail(status, doing, kind);
  }
  [[noreturn]] void fail(int status, const std::string& doing, ErrorKind kind) const;
};

// Loaded once, and initialized. Throws unavailable, with the reason, if there is no driver or no GPU.
const Driver& driver();

}  // namespace kiln::detail::cuda
