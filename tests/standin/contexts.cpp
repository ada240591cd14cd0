// Starting up, devices and contexts.
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <utility>

#include "jit/compile/gfx.hpp"
#include "jit/compile/sm.hpp"
#include "tests/standin/state.hpp"

namespace standin {
namespace {

void check_device(int device) { require(device >= 0 && device < setting("DEVICES", 1), invalid_device); }

Context& new_context(int device) {
  check_device(device);
  auto& context = create<Context>(nullptr);
  context.device = device;
  context.default_stream.owner = &context;
  return context;
}

void destroy(Context& context) {
  context.queue.clear();
  free_memory_of(context);
  for (const auto& [handle, object] : state().objects) {
    if (object->owner == &context) object->alive = false;
  }
  context.alive = false;
}

}  // namespace

std::string setting(const std::string& name) {
  const char* value = std::getenv(("KILN_STANDIN_" + name).c_str());
  return value != nullptr ? value : "";
}

long setting(const std::string& name, long otherwise) {
  const std::string text = setting(name);
  return text.empty() ? otherwise : std::stol(text);
}

// Never destroyed, since a program's static objects may still call the driver.
State& state() {
  static State& only = *new State;
  return only;
}

std::vector<Context*>& context_stack() {
  thread_local std::vector<Context*> stack;  // NOLINT(misc-use-internal-linkage): it has none
  return stack;
}

Context& current() {
  require(!context_stack().empty(), invalid_context);
  require(context_stack().back()->alive, context_destroyed);
  require(state().sticky == 0, state().sticky);
  return *context_stack().back();
}

int attribute(int which) {
  const auto arch = static_cast<int>(setting("ARCH", 80));
  const kiln::detail::SmFacts* facts = kiln::detail::find_sm(arch);
  const std::string& gfx = state().gfx;
  const int shared_kib = !gfx.empty() ? 64 : facts != nullptr ? facts->shared_kib : 48;
  const std::map<int, long> values = {
      {attribute_threads, 1024},
      {attribute_warp_size, gfx.empty() ? 32 : kiln::detail::wave_size_of(gfx)},
      {attribute_registers, setting("REGISTERS", 65536)},
      {attribute_clock_khz, setting("CLOCK_KHZ", 0)},
      {attribute_memory_khz, setting("CLOCK_KHZ", 0)},
      {attribute_units, setting("UNITS", 4)},
      {attribute_bus_bits, 256},
      {attribute_l2_bytes, 1 << 20},
      {attribute_major, arch / 10},
      {attribute_minor, arch % 10},
      {attribute_shared_bytes, shared_kib << 10}};
  require(values.contains(which), invalid_value);
  return static_cast<int>(values.at(which));
}

int serve(const char* name, const std::function<void()>& body, Needs needs) {
  const std::scoped_lock lock(state().mutex);
  if (state().calls.size() < 4096) state().calls += std::string(name) + " ";
  try {
    const std::string failing = setting("FAIL");
    if (failing.starts_with(std::string(name) + "=")) return std::stoi(failing.substr(failing.find('=') + 1));
    require(needs == Needs::nothing || state().initialized, not_initialized);
    body();
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.status;
  } catch (const std::exception& error) {
    std::cerr << "the stand-in driver broke in " << name << ": " << error.what() << '\n';
    std::abort();
  }
}

STANDIN_API cuInit(unsigned flags) {
  const auto start = [&] {
    require(flags == 0, invalid_value);
    require(setting("DEVICES", 1) > 0, no_device);
    static bool forked = false;
    [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] {
      forked = true;
      state().initialized = false;
    });
    require(!forked, not_initialized);
    state().initialized = true;
  };
  return serve(__func__, start, Needs::nothing);
}

STANDIN_API cuDriverGetVersion(int* version) {
  return serve(__func__, [&] { *version = static_cast<int>(setting("DRIVER", 13000)); }, Needs::nothing);
}

STANDIN_API cuGetErrorName(int status, const char** name) {
#define STANDIN_NAME(ours, theirs, value) {value, #theirs},
  // Statuses come first in the list, and a map keeps the first of equal keys.
  static const std::map<int, const char*> names = {KILN_DRIVER_CONSTANTS(STANDIN_NAME)};
#undef STANDIN_NAME
  *name = names.contains(status) ? names.at(status) : nullptr;
  return *name != nullptr ? 0 : invalid_value;
}

STANDIN_API cuDeviceGetCount(int* count) {
  return serve(__func__, [&] { *count = static_cast<int>(setting("DEVICES", 1)); });
}

STANDIN_API cuDeviceGet(int* device, int ordinal) {
  return serve(__func__, [&] {
    check_device(ordinal);
    *device = ordinal;
  });
}

STANDIN_API cuDeviceGetName(char* name, int size, int device) {
  return serve(__func__, [&] {
    check_device(device);
    require(size > 0, invalid_value);
    name[std::string("kiln stand-in (no GPU)").copy(name, static_cast<std::size_t>(size) - 1)] = '\0';
  });
}

STANDIN_API cuDeviceGetAttribute(int* value, int which, int device) {
  return serve(__func__, [&] {
    check_device(device);
    *value = attribute(which);
  });
}

STANDIN_API cuDevicePrimaryCtxRetain(CUctx_st** out, int device) {
  return serve(__func__, [&] {
    Context*& primary = state().primaries[device];
    if (primary == nullptr) primary = &new_context(device);
    ++primary->retained;
    give(out, *primary);
  });
}

STANDIN_API cuDevicePrimaryCtxRelease_v2(int device) {
  return serve(__func__, [&] {
    Context*& primary = state().primaries[device];
    require(primary != nullptr, invalid_context);
    if (--primary->retained == 0) destroy(*std::exchange(primary, nullptr));
  });
}

STANDIN_API cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  return serve(__func__, [&] {
    check_device(device);
    *flags = 0;
    *active = state().primaries[device] != nullptr ? 1 : 0;
  });
}

STANDIN_API cuCtxCreate_v2(CUctx_st** context, unsigned /*flags*/, int device) {
  return serve(__func__, [&] { give(context, *context_stack().emplace_back(&new_context(device))); });
}

STANDIN_API cuCtxCreate_v4(CUctx_st** context, void* /*parameters*/, unsigned flags, int device) {
  return cuCtxCreate_v2(context, flags, device);
}

STANDIN_API cuCtxDestroy_v2(CUctx_st* context) {
  return serve(__func__, [&] {
    auto& found = find<Context>(context, invalid_context);
    require(found.retained == 0, invalid_context);
    destroy(found);
    if (!context_stack().empty() && context_stack().back() == &found) context_stack().pop_back();
  });
}

STANDIN_API cuCtxGetCurrent(CUctx_st** out) {
  return serve(__func__, [&] {
    *out = nullptr;
    if (!context_stack().empty()) give(out, *context_stack().back());
  });
}

STANDIN_API cuCtxGetDevice(int* device) {
  return serve(__func__, [&] { *device = current().device; });
}

STANDIN_API cuCtxPushCurrent_v2(CUctx_st* context) {
  return serve(__func__, [&] { context_stack().push_back(&find<Context>(context, invalid_context)); });
}

STANDIN_API cuCtxPopCurrent_v2(CUctx_st** out) {
  return serve(__func__, [&] {
    require(!context_stack().empty(), invalid_context);
    if (out != nullptr) give(out, *context_stack().back());
    context_stack().pop_back();
  });
}

STANDIN_API kilnStandinLive() {
  const std::scoped_lock lock(state().mutex);
  const auto handles =
      std::ranges::count_if(state().objects, [](const auto& entry) { return entry.second->alive; });
  return static_cast<int>(handles + std::ssize(state().allocations));
}

STANDIN_API kilnStandinCalls(std::string* calls) {
  const std::scoped_lock lock(state().mutex);
  *calls = std::exchange(state().calls, "");
  return 0;
}

}  // namespace standin
