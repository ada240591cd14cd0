// A strict stand-in for libcuda.so.1. It refuses what the driver's documentation forbids, runs each kernel's
// emulated twin, and holds work back until something waits for it. docs/cuda.md lists its settings.
// hip.cpp makes one for libamdhip64.so.6 out of it.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "jit/device/cuda/driver.hpp"

namespace standin {

using namespace kiln::detail::cuda;  // NOLINT(google-build-using-namespace): the statuses

constexpr int invalid_device = 101;
constexpr int illegal_state = 401;
constexpr int not_found = 500;
constexpr int capture_unsupported = 900;
constexpr int capture_invalidated = 901;

// Ends the call in progress with this status.
struct Refusal {
  int status;
};

inline void require(bool condition, int status) {
  if (!condition) throw Refusal{status};
}

// The variable KILN_STANDIN_<name>, read at each use.
std::string setting(const std::string& name);
long setting(const std::string& name, long otherwise);

// One piece of a stream's work. `timed` is set within a graph that records events, and behind a host
// function.
using Work = std::function<void(bool timed)>;

struct Graph {
  std::vector<Work> nodes;
  bool timed = false;
};

struct Capture {
  Graph graph;
  int mode = 0;
  std::thread::id thread;
  bool spoiled = false;
};

struct Context;

// Handles are pointers to these, and are never used again once destroyed.
struct Object {
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  Context* owner = nullptr;
  bool alive = true;
};

struct Stream : Object {
  bool blocking = true;
  bool timed = false;  // from a host function on, until the next wait
  std::optional<Capture> capture;
};

struct Context : Object {
  int device = 0;
  int retained = 0;  // a primary context's count
  Stream default_stream;
  std::vector<std::pair<Stream*, Work>> queue;
};

struct Allocation {
  Context* owner;
  std::size_t bytes;
};

struct State {
  std::recursive_mutex mutex;
  bool initialized = false;
  std::string gfx;  // the architecture, if this stands in for HIP
  int sticky = 0;
  double clock_us = 0;
  std::map<const void*, std::unique_ptr<Object>> objects;
  std::map<int, Context*> primaries;
  std::map<Address, Allocation> allocations;
  std::map<Address, std::size_t> released;  // with their sizes
  std::string calls;                        // the names of those since a test last asked
};

State& state();
std::vector<Context*>& context_stack();
Context& current();
int attribute(int which);

template <class T>
T& create(Context* owner) {
  auto object = std::make_unique<T>();
  T& made = *object;
  made.owner = owner;
  state().objects[&made] = std::move(object);
  return made;
}

template <class T>
T& find(const void* handle, int status = invalid_handle) {
  const auto found = state().objects.find(handle);
  T* object = found != state().objects.end() ? dynamic_cast<T*>(found->second.get()) : nullptr;
  require(object != nullptr && object->alive, status);
  return *object;
}

// The same, for what must belong to the current context.
template <class T>
T& find_own(const void* handle) {
  T& object = find<T>(handle);
  require(object.owner == &current(), invalid_handle);
  return object;
}

template <class Handle>
void give(Handle** out, Object& object) {
  *out = reinterpret_cast<Handle*>(&object);
}

Stream& find_stream(const void* handle);
void enqueue(Stream& stream, Work work);
void wait_for(Stream& stream);
void wait_for(Context& context);
// For calls that a capture forbids, unless the thread's mode is relaxed.
void unsafe_call();
// Whether the bytes lie within one allocation of this context.
bool is_allocated(const Context& context, Address address, std::size_t bytes);
// Whether this process keeps data there, or did as device memory.
bool holds_data(Address address);
void free_memory_of(const Context& context);

enum class Needs { nothing, init };
int serve(const char* name, const std::function<void()>& body, Needs needs = Needs::init);

}  // namespace standin

#define STANDIN_API extern "C" __attribute__((visibility("default"))) int

// The compiler holds each definition against what kiln declares.
#define STANDIN_DECLARE(member, symbol, ...) STANDIN_API symbol(__VA_ARGS__);
namespace standin {
KILN_DRIVER_FUNCTIONS(STANDIN_DECLARE)
STANDIN_API cuCtxCreate_v2(CUctx_st** context, unsigned flags, int device);
STANDIN_API cuCtxDestroy_v2(CUctx_st* context);
// For tests: how many handles and allocations exist, and the names of the calls since the last time.
STANDIN_API kilnStandinLive();
STANDIN_API kilnStandinCalls(std::string* calls);
}  // namespace standin
#undef STANDIN_DECLARE
