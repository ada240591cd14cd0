// A stand-in for libamdhip64.so.6, on top of the stand-in driver and as strict. Each GPU has one context, and
// a thread's current device picks it.
#include <algorithm>
#include <utility>

#include "jit/device/rocm/runtime.hpp"
#include "tests/standin/state.hpp"

namespace standin {

STANDIN_API cuEventElapsedTime_v2(float* milliseconds, CUevent_st* start, CUevent_st* stop);

namespace {

namespace rocm = kiln::detail::rocm;

thread_local int current_device = 0;
thread_local int last_error = 0;

void pass(int status) { require(status == 0, status); }

// Only the call of HIP's own is listed for tests.
int serve_hip(const char* name, const std::function<int()>& body) {
  const auto in_context = [&] {
    const std::string calls = state().calls;
    state().gfx = setting("GFX").empty() ? "gfx90a" : setting("GFX");
    pass(cuInit(0));
    CUctx_st* context = nullptr;
    pass(cuDevicePrimaryCtxRetain(&context, current_device));
    context_stack() = {&find<Context>(context)};
    const int status = body();
    state().calls = calls;
    pass(status);
  };
  const int status = serve(name, in_context, Needs::nothing);
  if (status != 0 && status != not_ready) last_error = status;
  return status;
}

}  // namespace

STANDIN_API hipGetLastError() { return std::exchange(last_error, 0); }

#define STANDIN_FORWARD(name, parameters, call)                          \
  STANDIN_API name parameters { /* NOLINT(bugprone-macro-parentheses) */ \
    return serve_hip(#name, [&] { return call; });                       \
  }

using Queue = CUstream_st*;
using Bytes = std::size_t;

STANDIN_FORWARD(hipInit, (unsigned flags), cuInit(flags))
STANDIN_FORWARD(hipGetDeviceCount, (int* count), cuDeviceGetCount(count))
STANDIN_FORWARD(hipGetDevice, (int* device), cuCtxGetDevice(device))
STANDIN_FORWARD(hipSetDevice, (int device), cuDeviceGet(&current_device, device))
STANDIN_FORWARD(hipDeviceGet, (int* device, int ordinal), cuDeviceGet(device, ordinal))
STANDIN_FORWARD(hipDeviceGetName, (char* name, int size, int device), cuDeviceGetName(name, size, device))
STANDIN_FORWARD(hipDeviceTotalMem, (Bytes * bytes, int device), cuDeviceTotalMem_v2(bytes, device))
STANDIN_FORWARD(hipMalloc, (Address * out, Bytes bytes), cuMemAlloc_v2(out, bytes))
STANDIN_FORWARD(hipFree, (Address address), cuMemFree_v2(address))
STANDIN_FORWARD(hipMemcpyHtoDAsync, (Address to, const void* from, Bytes bytes, Queue on),
                cuMemcpyHtoDAsync_v2(to, from, bytes, on))
STANDIN_FORWARD(hipMemcpyDtoHAsync, (void* to, Address from, Bytes bytes, Queue on),
                cuMemcpyDtoHAsync_v2(to, from, bytes, on))
STANDIN_FORWARD(hipMemcpyDtoDAsync, (Address to, Address from, Bytes bytes, Queue on),
                cuMemcpyDtoDAsync_v2(to, from, bytes, on))
STANDIN_FORWARD(hipMemsetD8Async, (Address to, unsigned char value, Bytes bytes, Queue on),
                cuMemsetD8Async(to, value, bytes, on))
STANDIN_FORWARD(hipModuleLoadData, (CUmod_st * *out, const void* image), cuModuleLoadData(out, image))
STANDIN_FORWARD(hipModuleUnload, (CUmod_st * module), cuModuleUnload(module))
STANDIN_FORWARD(hipModuleGetFunction, (CUfunc_st * *out, CUmod_st* module, const char* name),
                cuModuleGetFunction(out, module, name))
STANDIN_FORWARD(hipModuleGetGlobal, (Address * out, std::size_t* bytes, CUmod_st* module, const char* name),
                cuModuleGetGlobal_v2(out, bytes, module, name))
STANDIN_FORWARD(hipModuleLaunchKernel,
                (CUfunc_st * function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                 unsigned y, unsigned z, unsigned shared, Queue on, void** parameters, void** extra),
                cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared, on, parameters, extra))
STANDIN_FORWARD(hipStreamCreateWithFlags, (Queue * out, unsigned flags), cuStreamCreate(out, flags))
STANDIN_FORWARD(hipStreamDestroy, (Queue stream), cuStreamDestroy_v2(stream))
STANDIN_FORWARD(hipStreamSynchronize, (Queue stream), cuStreamSynchronize(stream))
STANDIN_FORWARD(hipStreamIsCapturing, (Queue stream, int* status), cuStreamIsCapturing(stream, status))
STANDIN_FORWARD(hipThreadExchangeStreamCaptureMode, (int* mode), cuThreadExchangeStreamCaptureMode(mode))
STANDIN_FORWARD(hipStreamBeginCapture, (Queue stream, int mode), cuStreamBeginCapture_v2(stream, mode))
STANDIN_FORWARD(hipStreamEndCapture, (Queue stream, CUgraph_st** out), cuStreamEndCapture(stream, out))
STANDIN_FORWARD(hipGraphInstantiateWithFlags,
                (CUgraphExec_st * *out, CUgraph_st* graph, unsigned long long flags),
                cuGraphInstantiateWithFlags(out, graph, flags))
STANDIN_FORWARD(hipGraphLaunch, (CUgraphExec_st * executable, Queue on), cuGraphLaunch(executable, on))
STANDIN_FORWARD(hipEventCreateWithFlags, (CUevent_st * *out, unsigned flags), cuEventCreate(out, flags))
STANDIN_FORWARD(hipEventDestroy, (CUevent_st * event), cuEventDestroy_v2(event))
// So an event that is recorded in a capture keeps no time.
STANDIN_FORWARD(hipEventRecord, (CUevent_st * event, Queue on), cuEventRecordWithFlags(event, on, 0))
STANDIN_FORWARD(hipEventElapsedTime, (float* milliseconds, CUevent_st* start, CUevent_st* stop),
                cuEventElapsedTime_v2(milliseconds, start, stop))

STANDIN_API hipLaunchHostFunc(Queue handle, void (*function)(void*), void* data) {
  return serve_hip(__func__, [&] {
    Stream& stream = find_stream(handle);
    enqueue(stream, [=](bool) { function(data); });
    stream.timed = true;
    return 0;
  });
}

STANDIN_API hipDeviceGetAttribute(int* value, int which, int device) {
  static const std::map<int, int> drivers = {{rocm::attribute_clock_khz, attribute_clock_khz},
                                             {rocm::attribute_l2_bytes, attribute_l2_bytes},
                                             {rocm::attribute_threads, attribute_threads},
                                             {rocm::attribute_bus_bits, attribute_bus_bits},
                                             {rocm::attribute_memory_khz, attribute_memory_khz},
                                             {rocm::attribute_units, attribute_units},
                                             {rocm::attribute_shared_bytes, attribute_shared_bytes},
                                             {rocm::attribute_warp_size, attribute_warp_size}};
  return serve_hip(__func__, [&] {
    return drivers.contains(which) ? cuDeviceGetAttribute(value, drivers.at(which), device) : invalid_value;
  });
}

STANDIN_API hipGetDevicePropertiesR0600(rocm::Properties* properties, int device) {
  return serve_hip(__func__, [&] {
    *properties = {};
    std::ranges::copy(state().gfx + ":sramecc+:xnack-", properties->architecture.begin());
    return cuDeviceGet(&device, device);
  });
}

extern "C" __attribute__((visibility("default"))) const char* hipGetErrorName(int status) {
#define STANDIN_NAME(ours, theirs) {ours, #theirs},
  static const std::map<int, const char*> names = {KILN_HIP_STATUSES(STANDIN_NAME)};
#undef STANDIN_NAME
  return names.contains(status) ? names.at(status) : "hipErrorUnknown";
}

}  // namespace standin
