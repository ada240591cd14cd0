// Devices as users see them: what was detected, and memory on one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace kiln {

// Whatever could not be detected or measured is empty.
struct DeviceInfo {
  std::string id;       // "cpu", "cuda:0", "emulator"
  std::string backend;  // "cpu", "cuda", "rocm", "opencl" or "emulator"
  std::string name;
  std::string target;  // what its binaries are built for: "sm_90", "avx512vnni"
  std::optional<int> compute_units = {};
  std::optional<std::uint64_t> memory_bytes = {};
  std::optional<double> bandwidth_gbs = {};
  std::optional<double> peak_tflops = {};       // F32
  std::vector<std::uint64_t> cache_bytes = {};  // innermost first
  std::optional<int> warp_size = {};
  std::optional<int> max_threads_per_block = {};
};

struct AbsentBackend {
  std::string backend;
  std::string why;
};

struct DeviceList {
  std::vector<DeviceInfo> devices;
  std::vector<AbsentBackend> absent;
};

// GPUs first. With `measure`, the CPU's bandwidth and arithmetic are probed, which takes about half a second.
DeviceList list_devices(bool measure = false);

namespace detail {
class Device;
class Memory;
}  // namespace detail

// Memory on a tuner's device, aligned to 256 bytes, for callers with no allocator of their own.
// Copies wait for the work before them on the default stream, and are complete when they return.
class Buffer {
 public:
  Buffer(std::shared_ptr<detail::Device> device, std::size_t bytes);

  [[nodiscard]] void* data() const;
  [[nodiscard]] std::size_t size() const { return bytes_; }
  void write(const void* host, std::size_t bytes);
  void read(void* host, std::size_t bytes) const;

 private:
  std::shared_ptr<detail::Device> device_;
  std::shared_ptr<detail::Memory> memory_;
  std::size_t bytes_;
};

}  // namespace kiln
