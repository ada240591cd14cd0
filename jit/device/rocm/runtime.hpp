// libamdhip64, opened at run time. kiln builds without HIP's headers; a test holds these declarations against
// them.
#pragma once

#include <array>
#include <string>

#include "jit/device/cuda/driver.hpp"

namespace kiln::detail::rocm {

// The members of cuda::Driver that HIP has under another name: member, symbol.
#define KILN_HIP_FUNCTIONS(X)                                  \
  X(init, hipInit)                                             \
  X(device_count, hipGetDeviceCount)                           \
  X(device_get, hipDeviceGet)                                  \
  X(device_name, hipDeviceGetName)                             \
  X(device_memory, hipDeviceTotalMem)                          \
  X(device_attribute, hipDeviceGetAttribute)                   \
  X(allocate, hipMalloc)                                       \
  X(free, hipFree)                                             \
  X(write, hipMemcpyHtoDAsync)                                 \
  X(read, hipMemcpyDtoHAsync)                                  \
  X(copy, hipMemcpyDtoDAsync)                                  \
  X(fill, hipMemsetD8Async)                                    \
  X(module_load, hipModuleLoadData)                            \
  X(module_unload, hipModuleUnload)                            \
  X(module_function, hipModuleGetFunction)                     \
  X(module_global, hipModuleGetGlobal)                         \
  X(launch, hipModuleLaunchKernel)                             \
  X(stream_create, hipStreamCreateWithFlags)                   \
  X(stream_destroy, hipStreamDestroy)                          \
  X(stream_wait, hipStreamSynchronize)                         \
  X(is_capturing, hipStreamIsCapturing)                        \
  X(exchange_capture_mode, hipThreadExchangeStreamCaptureMode) \
  X(event_create, hipEventCreateWithFlags)                     \
  X(event_destroy, hipEventDestroy)                            \
  X(event_elapsed, hipEventElapsedTime)                        \
  X(call_on_host, hipLaunchHostFunc)

// HIP's hipDeviceProp_tR0600, whose layout is fixed.
struct alignas(8) Properties {
  std::array<char, 1160> before;
  std::array<char, 256> architecture;  // "gfx90a:sramecc+:xnack-"
  std::array<char, 56> after;
};

// Those from which the other members are made: member, symbol, type.
#define KILN_HIP_OWN_FUNCTIONS(X)                                 \
  X(error_name, hipGetErrorName, const char*(int))                \
  X(take_error, hipGetLastError, int())                           \
  X(get_device, hipGetDevice, int(int*))                          \
  X(set_device, hipSetDevice, int(int))                           \
  X(event_record, hipEventRecord, int(CUevent_st*, CUstream_st*)) \
  X(properties, hipGetDevicePropertiesR0600, int(kiln::detail::rocm::Properties*, int))

// The statuses that kiln tells apart, which have CUDA's values: ours, HIP's.
#define KILN_HIP_STATUSES(X)                        \
  X(invalid_value, hipErrorInvalidValue)            \
  X(out_of_memory, hipErrorOutOfMemory)             \
  X(not_initialized, hipErrorNotInitialized)        \
  X(no_device, hipErrorNoDevice)                    \
  X(invalid_image, hipErrorInvalidImage)            \
  X(invalid_context, hipErrorInvalidContext)        \
  X(no_binary, hipErrorNoBinaryForGpu)              \
  X(invalid_source, hipErrorInvalidSource)          \
  X(invalid_handle, hipErrorInvalidHandle)          \
  X(not_ready, hipErrorNotReady)                    \
  X(illegal_address, hipErrorIllegalAddress)        \
  X(out_of_resources, hipErrorLaunchOutOfResources) \
  X(launch_timeout, hipErrorLaunchTimeOut)          \
  X(context_destroyed, hipErrorContextIsDestroyed)  \
  X(failed_assert, hipErrorAssert)                  \
  X(launch_failed, hipErrorLaunchFailure)           \
  X(capture_implicit, hipErrorStreamCaptureImplicit)

// Constants that CUDA lacks, or has with another value: ours, HIP's, value.
#define KILN_HIP_CONSTANTS(X)                                              \
  X(no_driver, hipErrorInsufficientDriver, 35)                             \
  X(no_such_device, hipErrorInvalidDevice, 101)                            \
  X(attribute_clock_khz, hipDeviceAttributeClockRate, 5)                   \
  X(attribute_l2_bytes, hipDeviceAttributeL2CacheSize, 19)                 \
  X(attribute_threads, hipDeviceAttributeMaxThreadsPerBlock, 56)           \
  X(attribute_bus_bits, hipDeviceAttributeMemoryBusWidth, 59)              \
  X(attribute_memory_khz, hipDeviceAttributeMemoryClockRate, 60)           \
  X(attribute_units, hipDeviceAttributeMultiprocessorCount, 63)            \
  X(attribute_shared_bytes, hipDeviceAttributeMaxSharedMemoryPerBlock, 74) \
  X(attribute_warp_size, hipDeviceAttributeWarpSize, 87)

#define KILN_DECLARE(name, theirs, value) inline constexpr int name = value;
KILN_HIP_CONSTANTS(KILN_DECLARE)
#undef KILN_DECLARE

// Loaded once, and initialized. It has no functions for graphs. Throws unavailable, with the reason, if there
// is no runtime or no GPU.
const cuda::Driver& runtime();

// "gfx90a"
std::string architecture_of(int device);

}  // namespace kiln::detail::rocm
