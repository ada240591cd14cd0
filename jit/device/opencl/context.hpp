// One device's context, its queues, and the memory that its kernels may reach.
//
// Memory is coarse-grained SVM, which OpenCL has had since 2.0: an address means the same to the host and to
// a kernel, so a Call can hold it, but the host reaches the bytes only through copies.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "jit/device/opencl/detect.hpp"

namespace kiln::detail::opencl {

// What a Stream points to.
struct Queue {
  Owned<_cl_command_queue> handle;
  std::vector<Owned<_cl_event>>* launches = nullptr;  // if set, each launch leaves its event here
};

class Context {
 public:
  explicit Context(Detected device);

  [[nodiscard]] const Api& api() const { return *device_.api; }
  [[nodiscard]] const Detected& device() const { return device_; }
  [[nodiscard]] _cl_context* handle() const { return handle_.get(); }

  // The default stream's queue, and two that are not ordered with it.
  Queue& callers() { return callers_; }
  Queue& copies() { return copies_; }
  Queue& trials() { return trials_; }
  // Throws invalid_input for a stream that is none of these.
  Queue& queue_of(Stream stream);

  std::byte* allocate(Size bytes);
  // Waits for the caller's launches, which may still use it.
  void free(std::byte* address);
  // Writes to `found` the allocations that these words point into, and returns their number.
  Size allocations_in(std::span<const std::uint64_t> words, std::span<const void*> found) const;

 private:
  [[nodiscard]] Owned<_cl_context> create() const;
  [[nodiscard]] Queue create_queue() const;

  Detected device_;
  Owned<_cl_context> handle_ = create();
  Queue callers_ = create_queue();
  Queue copies_ = create_queue();
  Queue trials_ = create_queue();

  struct Allocation {
    void* start;  // as the driver gave it
    Size bytes;
  };
  mutable std::mutex mutex_;
  std::map<std::uintptr_t, Allocation> allocations_;  // by the aligned address
};

}  // namespace kiln::detail::opencl
