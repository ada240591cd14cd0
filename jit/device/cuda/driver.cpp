#include "jit/device/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "jit/compile/nvrtc_library.hpp"

namespace kiln::detail::cuda {
namespace {

constexpr int oldest_version = 12000;
constexpr int invalid_configuration = 9;  // HIP's status for some grids

template <class Function>
bool bind(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  return function != nullptr;
}

const char* advice_for(int status) {
  if (is_sticky(status)) {
    return ". A kernel faulted on the GPU, in this call or before it, and CUDA stays unusable until the "
           "process "
           "restarts";
  }
  switch (status) {
    case out_of_memory:
      return ". Free some of the GPU's memory";
    case not_initialized:
      return ". CUDA does not work in a child forked after its parent used it; start the child with exec";
    case stub_library:
      return ". libcuda.so.1 is the toolkit's stub, not the driver; take its folder off $LD_LIBRARY_PATH";
    case no_device:
      return ". The driver sees no GPU; check nvidia-smi and $CUDA_VISIBLE_DEVICES";
    case driver_mismatch:
      return ". libcuda.so.1 and the kernel's module differ in version; reboot, or reinstall the driver";
    case invalid_context:
    case context_destroyed:
    case invalid_handle:
      return ". The tuner's context must still exist, and a stream must belong to it";
    case capture_implicit:
      return ". A stream is being captured; prepare operations and copy buffers before the capture begins";
    default:
      return "";
  }
}

Driver load_driver() {
  // Plain libcuda.so is often absent, or the toolkit's stub.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw Error(ErrorKind::unavailable,
                fmt::format("NVIDIA's driver is not on the loader's path ({}). Install it, or in a container "
                            "pass the GPU through",
                            dlerror()));
  }
  const auto require = [&](const char* symbol, auto& function) {
    if (bind(library, symbol, function)) return;
    throw Error(
        ErrorKind::unavailable,
        fmt::format("libcuda.so.1 has no {}. Update NVIDIA's driver to one for CUDA 12 or later", symbol));
  };
  Driver api{.advice_for = advice_for};
#define KILN_BIND(member, symbol, ...) require(#symbol, api.member);
  KILN_DRIVER_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  if (!bind(library, "cuEventElapsedTime_v2", api.event_elapsed))
    require("cuEventElapsedTime", api.event_elapsed);
  bind(library, "cuFuncLoad", api.function_load);
  return api;
}

bool blames_arguments(int status) {
  return status == invalid_value || status == out_of_resources || status == invalid_image ||
         status == no_binary || status == invalid_source || status == invalid_configuration;
}

}  // namespace

int Driver::version() const {
  int number = 0;
  check(get_version(&number), "read the driver's version");
  return number;
}

void Driver::fail(int status, const std::string& doing, ErrorKind kind) const {
  const char* name = nullptr;
  if (error_name(status, &name) != 0 || name == nullptr) name = "error";
  if (kind != ErrorKind::unavailable && !blames_arguments(status)) kind = ErrorKind::failed;
  if (status == out_of_memory) kind = ErrorKind::out_of_memory;
  throw Error(kind, fmt::format("cannot {}: {} ({}){}", doing, name, status, advice_for(status)));
}

const Driver& driver() {
  static Driver api = load_driver();
  api.check(api.init(0), "start CUDA", ErrorKind::unavailable);
  if (api.version() < oldest_version) {
    throw Error(ErrorKind::unavailable,
                fmt::format("NVIDIA's driver is for CUDA {}. Update it to one for CUDA 12 or later",
                            cuda_version_text(api.version())));
  }
  return api;
}

}  // namespace kiln::detail::cuda
