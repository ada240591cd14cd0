// The other half of a back end: memory, loaded code and a clock.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kiln/device.hpp"
#include "kiln/executor.hpp"
#include "kiln/plan.hpp"

namespace kiln::detail {

struct Linkage;  // jit/device/linkage.hpp

struct Interface {
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

// Aligned to 256 bytes. Like a Module, it keeps alive what it needs of its device.
class Memory : public Interface {
 public:
  [[nodiscard]] virtual std::byte* data() const = 0;
};

// One variant, loaded and ready: a launch loads nothing more.
class Module : public Interface {
 public:
  // `call` is the stages' one parameter. Takes no lock, allocates nothing, and is safe from any thread.
  virtual void launch(const Plan& plan, const void* call, Stream stream) const = 0;
};

// Every function may be called from any thread, and leaves that thread's state (such as its current context)
// as it was. Copies and fills are complete on return.
class Device : public Interface {
 public:
  [[nodiscard]] virtual const DeviceInfo& info() const = 0;
  [[nodiscard]] virtual const DeviceLimits& limits() const = 0;
  // Whether a binary built for `target` runs here.
  [[nodiscard]] virtual bool runs(const std::string& target) const = 0;
  // False where times mean nothing.
  [[nodiscard]] virtual bool is_timed() const = 0;
  // Whether a launch only queues work on its stream.
  [[nodiscard]] virtual bool is_asynchronous() const = 0;

  // Throws out_of_memory.
  virtual std::unique_ptr<Memory> allocate(std::size_t bytes) = 0;
  virtual void write(std::byte* to, const void* host, std::size_t bytes) = 0;
  virtual void read(void* host, const std::byte* from, std::size_t bytes) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes) = 0;
  virtual void fill(std::byte* to, std::byte value, std::size_t bytes) = 0;

  // Throws bad_variant if the binary is malformed, or its own figures say that it cannot run this plan here.
  virtual std::unique_ptr<Module> load(std::span<const std::byte> binary, const Plan& plan) = 0;
  // The same, for a variant with constants to fill or a kernel that takes its arguments one by one. Unless it
  // is overridden, it throws invalid_input.
  virtual std::unique_ptr<Module> load_linked(std::span<const std::byte> binary, const Plan& plan,
                                              const Linkage& linkage);

  // Stages that are already part of this program. Null where the device cannot run them.
  virtual std::unique_ptr<Module> adopt(std::span<const CpuStage> /*stages*/) { return nullptr; }

  // Runs the launches that `work` makes on the given stream, and waits for them.
  virtual void run(const std::function<void(Stream)>& work) = 0;
  // The same, and returns the microseconds that they took, without the gaps between launches.
  virtual double time(const std::function<void(Stream)>& work) = 0;

  // Throws if loading or tuning now would spoil something of the caller's, such as a stream capture.
  virtual void check_ready() {}
  // Waits for the caller's work on the default stream, which copies and fills do not. Throws as the above.
  virtual void wait_for_caller() {}
  // Whether a kernel's fault has made the device unusable for the rest of this process.
  [[nodiscard]] virtual bool is_lost() { return false; }
  // The library that this process reaches the device through, so that a worker can load the same.
  [[nodiscard]] virtual std::string driver_file() const { return {}; }
  // How fast memory is read, in GB/s; empty if that cannot be measured.
  virtual std::optional<double> measure_bandwidth() = 0;
};

// How much to read, round and round, for none of it to be in a cache when its turn comes.
inline std::size_t cold_bytes(const DeviceInfo& info) {
  constexpr std::size_t mebibyte = std::size_t{1} << 20;
  const std::size_t last_level = info.cache_bytes.empty() ? 64 * mebibyte : info.cache_bytes.back();
  return std::clamp(6 * last_level, 64 * mebibyte, 768 * mebibyte);
}

}  // namespace kiln::detail
