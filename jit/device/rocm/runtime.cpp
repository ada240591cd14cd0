#include "jit/device/rocm/runtime.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <type_traits>

#include "jit/compile/gfx.hpp"
#include "jit/compile/hiprtc_compiler.hpp"

namespace kiln::detail::rocm {
namespace {

namespace fs = std::filesystem;

struct Own {
#define KILN_DECLARE(member, symbol, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
  KILN_HIP_OWN_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

Own hip;
// A forked child has none of the runtime's threads, and would wait for them for ever.
std::atomic<bool> is_forked = false;

// HIP has no contexts, only each thread's current device. So a device's number stands for its one context.
CUctx_st* context_of(int device) { return reinterpret_cast<CUctx_st*>(std::intptr_t{device} + 1); }
int device_of(CUctx_st* context) { return static_cast<int>(reinterpret_cast<std::intptr_t>(context) - 1); }

struct Visits {
  std::array<int, 16> devices;  // to go back to
  std::size_t count;
};

thread_local Visits visits = {};

int current_context(CUctx_st** context) {
  int device = 0;
  const int status = is_forked ? cuda::not_initialized : hip.get_device(&device);
  *context = context_of(device);
  return status;
}

int enter(CUctx_st* context) {
  if (visits.count == visits.devices.size()) return cuda::invalid_context;
  int status = hip.get_device(&visits.devices.at(visits.count));
  if (status == 0) status = hip.set_device(device_of(context));
  if (status == 0) ++visits.count;
  return status;
}

void add_contexts(cuda::Driver& api) {
  api.context_current = current_context;
  api.context_device = hip.get_device;
  api.context_push = enter;
  api.context_pop = [](CUctx_st** /*left*/) { return hip.set_device(visits.devices.at(--visits.count)); };
  api.primary_retain = [](CUctx_st** context, int device) {
    *context = context_of(device);
    return 0;
  };
  api.primary_release = [](int /*device*/) { return 0; };
  api.primary_state = [](int /*device*/, unsigned* /*flags*/, int* active) {
    *active = 1;
    return 0;
  };
}

const char* advice_for(int status) {
  if (cuda::is_sticky(status))
    return ". A kernel faulted on the GPU, and HIP stays unusable until the process restarts";
  switch (status) {
    case cuda::out_of_memory:
      return ". Free some of the GPU's memory";
    case cuda::not_initialized:
      return ". HIP does not work in a child forked after its parent used it; start the child with exec";
    case no_driver:
    case cuda::no_device:
    case no_such_device:  // which hipInit gives where there is none
      return ". HIP sees no GPU; check rocminfo, $HIP_VISIBLE_DEVICES, and that you may write to /dev/kfd";
    case cuda::context_destroyed:
    case cuda::invalid_handle:
      return ". A stream must exist, and be on the tuner's GPU";
    case cuda::capture_implicit:
      return ". A stream is being captured; prepare operations and copy buffers before the capture begins";
    default:
      return "";
  }
}

cuda::Driver bind_runtime(void* library) {
  cuda::Driver api{.advice_for = advice_for};
#define KILN_BIND(member, symbol) bind_symbol(library, #symbol, api.member);
  KILN_HIP_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(member, symbol, ...) bind_symbol(library, #symbol, hip.member);
  KILN_HIP_OWN_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  add_contexts(api);
  // Unlike CUDA's driver, HIP also keeps a failure for the thread, where the caller would find it after their
  // next launch and take it for their own.
  api.error_name = [](int status, const char** name) {
    if (!is_forked) hip.take_error();
    *name = hip.error_name(status);
    return 0;
  };
  api.event_record = [](CUevent_st* event, CUstream_st* stream, unsigned /*flags*/) {
    return hip.event_record(event, stream);
  };
  // A block may have all the shared memory without asking.
  api.function_set = [](CUfunc_st* /*function*/, int /*attribute*/, int /*value*/) { return 0; };
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  return api;
}

[[noreturn]] void refuse(const std::string& why) { throw Error(ErrorKind::unavailable, why); }

cuda::Driver load_runtime() {
  const LibraryHints hints = rocm_hints("libamdhip64", "KILN_HIP");
  const LibrarySearch search = plan_search(hints);
  std::error_code ignored;
  // It brings all of LLVM with it, so one that only happens to be installed is left alone without a GPU.
  const bool is_wanted =
      !variable(hints.chooser).empty() || fs::exists("/dev/kfd", ignored) || fs::exists("/dev/dxg", ignored);
  std::vector<std::string> objections;
  for (const fs::path& file : search.files) {
    if (file.has_parent_path() && !fs::exists(file, ignored)) continue;
    if (file.has_parent_path() && !is_wanted) {
      refuse(
          fmt::format("HIP's runtime is at {}, but there is no /dev/kfd, so no AMD GPU with its driver. In a "
                      "container, pass /dev/kfd and /dev/dri through",
                      file.string()));
    }
    require_own_llvm(file.parent_path());
    if (void* library = open_library(file)) {
      try {
        return bind_runtime(library);
      } catch (const Error& error) {
        objections.push_back(fmt::format("{} {}", file_of(library), error.what()));
      }
    } else if (file.has_parent_path()) {
      objections.emplace_back(dlerror());
      if (objections.back().find("libstdc++") != std::string::npos)
        objections.back() += "; set $LD_PRELOAD to the libstdc++.so.6 that came with it";
    }
  }
  if (!objections.empty())
    refuse(fmt::format("HIP's runtime cannot be used: {}", fmt::join(objections, "; ")));
  refuse(fmt::format(
      "HIP's runtime ({}) was not found in {}. Install ROCm 6 or 7, or set $KILN_HIP to its folder",
      fmt::join(hints.names, " or "), search.places));
}

}  // namespace

const cuda::Driver& runtime() {
  static const cuda::Driver api = load_runtime();
  api.check(is_forked ? cuda::not_initialized : api.init(0), "start HIP", ErrorKind::unavailable);
  return api;
}

std::string architecture_of(int device) {
  const cuda::Driver& api = runtime();
  Properties properties{};
  api.check(hip.properties(&properties, device), "read the GPU's properties");
  properties.architecture.back() = '\0';
  const std::string whole = properties.architecture.data();
  std::string name = whole.substr(0, whole.find(':'));
  if (!is_gfx_name(name)) refuse(fmt::format("HIP's GPU {} is no AMD GPU, but '{}'", device, whole));
  return name;
}

}  // namespace kiln::detail::rocm
