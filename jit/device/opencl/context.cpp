#include "jit/device/opencl/context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace kiln::detail::opencl {
namespace {

constexpr std::intptr_t context_platform = 0x1084;
constexpr Bits queue_properties = 0x1093;
constexpr Bits with_profiling = 2;
constexpr Bits read_and_write = 1;
// A driver may refuse to align beyond its largest type, which takes 128 bytes.
constexpr Size alignment = 256;

}  // namespace

Context::Context(Detected device) : device_(std::move(device)) {}

Owned<_cl_context> Context::create() const {
  const std::array<std::intptr_t, 3> properties = {context_platform,
                                                   reinterpret_cast<std::intptr_t>(device_.platform), 0};
  int status = 0;
  Owned<_cl_context> context(
      api().create_context(properties.data(), 1, &device_.handle, nullptr, nullptr, &status),
      api().release_context);
  check(status, "open " + device_.info.name, ErrorKind::unavailable);
  return context;
}

Queue Context::create_queue() const {
  const std::array<Bits, 3> properties = {queue_properties, with_profiling, 0};
  int status = 0;
  Queue queue{
      {api().create_queue(handle(), device_.handle, properties.data(), &status), api().release_queue}};
  check(status, "create a queue");
  return queue;
}

Queue& Context::queue_of(Stream stream) {
  if (stream == nullptr) return callers_;
  if (stream == &trials_) return trials_;
  throw Error(ErrorKind::invalid_input, "an OpenCL device has only the default stream; pass none");
}

std::byte* Context::allocate(Size bytes) {
  const auto largest = value_of<Bits>(api().device_info, device_.handle, device_largest_allocation);
  void* start = bytes < largest ? api().allocate(handle(), read_and_write, bytes + alignment, 0) : nullptr;
  if (start == nullptr) {
    throw Error(ErrorKind::out_of_memory,
                fmt::format("OpenCL could not allocate {} bytes on {}, which gives at most {} at once", bytes,
                            device_.info.name, largest));
  }
  const std::uintptr_t aligned = (reinterpret_cast<std::uintptr_t>(start) + alignment - 1) & ~(alignment - 1);
  const std::scoped_lock lock(mutex_);
  allocations_.emplace(aligned, Allocation{start, bytes});
  return reinterpret_cast<std::byte*>(aligned);
}

void Context::free(std::byte* address) {
  api().finish(callers_.handle.get());
  const std::scoped_lock lock(mutex_);
  api().free(handle(), allocations_.extract(reinterpret_cast<std::uintptr_t>(address)).mapped().start);
}

Size Context::allocations_in(std::span<const std::uint64_t> words, std::span<const void*> found) const {
  const std::scoped_lock lock(mutex_);
  Size count = 0;
  for (const std::uint64_t word : words) {
    const auto after = allocations_.upper_bound(word);
    if (after == allocations_.begin()) continue;
    const auto& [address, allocation] = *std::prev(after);
    if (word - address <= allocation.bytes && std::ranges::count(found.first(count), allocation.start) == 0)
      found[count++] = allocation.start;
  }
  return count;
}

}  // namespace kiln::detail::opencl
