#include "jit/device/opencl/device.hpp"

#include <algorithm>
#include <limits>
#include <mutex>
#include <utility>

#include "jit/device/events.hpp"
#include "jit/device/opencl/module.hpp"
#include "jit/device/opencl/plain.hpp"

namespace kiln::detail::opencl {
namespace {

double microseconds_between(const Api& api, _cl_event* first, Query from, _cl_event* second, Query to) {
  Bits start = 0;
  Bits end = 0;
  check(api.event_time(first, from, sizeof start, &start, nullptr), "read the device's clock");
  check(api.event_time(second, to, sizeof end, &end, nullptr), "read the device's clock");
  return 1e-3 * static_cast<double>(static_cast<std::int64_t>(end - start));
}

class SharedMemory final : public Memory {
 public:
  SharedMemory(std::shared_ptr<Context> context, Size bytes)
      : context_(std::move(context)), data_(context_->allocate(bytes)) {}
  ~SharedMemory() override { context_->free(data_); }

  [[nodiscard]] std::byte* data() const override { return data_; }

 private:
  std::shared_ptr<Context> context_;
  std::byte* data_;
};

class Marker final : public Event {
 public:
  explicit Marker(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  bool record(Stream stream) override {
    _cl_command_queue* queue = context_->queue_of(stream).handle.get();
    _cl_event* event = nullptr;
    check(context_->api().mark(queue, 0, nullptr, &event), "record an event");
    event_.reset(event);
    check(context_->api().flush(queue), "record an event");
    return true;
  }

  [[nodiscard]] std::optional<double> microseconds_since(const Event& earlier) const override {
    const auto& first = dynamic_cast<const Marker&>(earlier);
    if (!first.is_passed() || !is_passed()) return {};
    return microseconds_between(context_->api(), first.event_.get(), event_end, event_.get(), event_end);
  }

 private:
  // A status counts down to 0, and is below that after an error.
  [[nodiscard]] bool is_passed() const {
    return event_ && value_of<int>(context_->api().event_info, event_.get(), event_status) <= 0;
  }

  std::shared_ptr<Context> context_;
  Owned<_cl_event> event_{nullptr, context_->api().release_event};
};

class OpenClDevice final : public Device, public EventSource, public ProgramBuilder {
 public:
  explicit OpenClDevice(Detected device)
      : api_(device.api), context_(std::make_shared<Context>(std::move(device))) {}

  [[nodiscard]] const std::shared_ptr<Context>& context() const { return context_; }
  [[nodiscard]] const DeviceInfo& info() const override { return context_->device().info; }
  [[nodiscard]] const DeviceLimits& limits() const override { return context_->device().limits; }
  [[nodiscard]] bool runs(const std::string& target) const override { return target == info().target; }
  [[nodiscard]] bool is_timed() const override { return true; }
  [[nodiscard]] bool is_asynchronous() const override { return true; }

  std::unique_ptr<Memory> allocate(Size bytes) override {
    return std::make_unique<SharedMemory>(context_, bytes);
  }

  void write(std::byte* to, const void* host, Size bytes) override { transfer(to, host, bytes); }
  void read(void* host, const std::byte* from, Size bytes) override { transfer(host, from, bytes); }
  void copy(std::byte* to, const std::byte* from, Size bytes) override { transfer(to, from, bytes); }

  void fill(std::byte* to, std::byte value, Size bytes) override {
    if (bytes == 0) return;
    _cl_command_queue* queue = context_->copies().handle.get();
    check(api_->fill(queue, to, &value, 1, bytes, 0, nullptr, nullptr), "fill memory");
    check(api_->finish(queue), "fill memory");
  }

  void keep_programs_in(ProgramCache cache) override { cache_ = std::move(cache); }

  std::unique_ptr<Module> load(std::span<const std::byte> binary, const Plan& plan) override {
    return load_module(context_, binary, plan, cache_);
  }

  std::unique_ptr<Module> load_linked(std::span<const std::byte> binary, const Plan& plan,
                                      const Linkage& linkage) override {
    if (linkage.kernel.empty()) return Device::load_linked(binary, plan, linkage);
    return load_plain(context_, binary, plan, linkage, cache_);
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<Marker>(context_); }

  void run(const std::function<void(Stream)>& work) override { time(work); }

  double time(const std::function<void(Stream)>& work) override {
    const std::scoped_lock lock(launching_);
    Queue& queue = context_->trials();
    std::vector<Owned<_cl_event>> launches;
    queue.launches = &launches;
    try {
      work(&queue);
    } catch (...) {
      queue.launches = nullptr;
      api_->finish(queue.handle.get());  // the caller is about to free what earlier stages use
      throw;
    }
    queue.launches = nullptr;
    finish(queue, "finish a launch");
    double total = 0;
    for (const Owned<_cl_event>& launch : launches) {
      // clFinish succeeds after a kernel that did not.
      check(value_of<int>(api_->event_info, launch.get(), event_status), "run a kernel",
            ErrorKind::bad_variant);
      total += microseconds_between(*api_, launch.get(), event_start, launch.get(), event_end);
    }
    return total;
  }

  void wait_for_caller() override { finish(context_->callers(), "wait for the default stream"); }

  // OpenCL has no word for a device that a kernel's fault has spoilt, but its queues then fail.
  [[nodiscard]] bool is_lost() override { return api_->finish(context_->trials().handle.get()) != 0; }

  // A copy reads and writes each byte once, and is large enough to pass through the cache several times.
  std::optional<double> measure_bandwidth() override {
    const Size bytes = cold_bytes(info());
    try {
      const auto from = allocate(bytes);
      const auto to = allocate(bytes);
      fill(from->data(), std::byte{1}, bytes);
      double best_us = std::numeric_limits<double>::infinity();
      for (int run = 0; run < 3; ++run) best_us = std::min(best_us, time_copy(*to, *from, bytes));
      if (best_us > 0) return 2e-3 * static_cast<double>(bytes) / best_us;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::out_of_memory) throw;
    }
    return std::nullopt;
  }

 private:
  void finish(const Queue& queue, const char* doing) { check(api_->finish(queue.handle.get()), doing); }

  void transfer(void* to, const void* from, Size bytes) {
    if (bytes == 0) return;
    check(api_->copy(context_->copies().handle.get(), 1, to, from, bytes, 0, nullptr, nullptr),
          "copy memory");
  }

  double time_copy(const Memory& to, const Memory& from, Size bytes) {
    return time([&](Stream stream) {
      const Queue& queue = context_->queue_of(stream);
      _cl_event* event = nullptr;
      check(api_->copy(queue.handle.get(), 0, to.data(), from.data(), bytes, 0, nullptr, &event),
            "copy memory");
      queue.launches->emplace_back(event, api_->release_event);
    });
  }

  const Api* api_;
  std::shared_ptr<Context> context_;
  ProgramCache cache_;
  std::mutex launching_;  // guards the queue for trials
};

}  // namespace

std::shared_ptr<Device> open_detected(Detected device) {
  return std::make_shared<OpenClDevice>(std::move(device));
}

std::shared_ptr<const Context> context_of(const Device& device) {
  return dynamic_cast<const OpenClDevice&>(device).context();
}

}  // namespace kiln::detail::opencl
