// All work here goes to streams of kiln's own that are not ordered with the default stream, so that it
// neither waits for the caller's kernels nor joins a capture of theirs.
#include "jit/device/cuda/device.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <future>
#include <limits>
#include <mutex>
#include <tuple>
#include <utility>

#include "jit/device/cuda/context.hpp"
#include "jit/device/cuda/events.hpp"
#include "jit/device/cuda/module.hpp"
#include "jit/device/linkage.hpp"

namespace kiln::detail::cuda {
namespace {

using OwnedStream = Owned<CUstream_st*, &Driver::stream_destroy>;
using OwnedEvent = Owned<CUevent_st*, &Driver::event_destroy>;
using OwnedGraph = Owned<CUgraph_st*, &Driver::graph_destroy>;

Address address_of(const std::byte* pointer) { return reinterpret_cast<Address>(pointer); }

class CudaMemory final : public Memory {
 public:
  CudaMemory(const std::shared_ptr<const Context>& context, std::size_t bytes) : address_(context) {
    const Working working(*context);
    const int status = context->api().allocate(address_.out(), std::max<std::size_t>(bytes, 1));
    if (status != 0)
      context->api().fail(status, "allocate " + std::to_string(bytes) + " bytes on the GPU",
                          ErrorKind::failed);
  }

  [[nodiscard]] std::byte* data() const override {
    return reinterpret_cast<std::byte*>(address_.get());  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  Owned<Address, &Driver::free> address_;
};

class CudaDevice final : public Device, public EventSource {
 public:
  CudaDevice(const Driver& api, Gpu gpu)
      : api_(&api), gpu_(std::move(gpu)), context_(std::make_shared<Context>(api, gpu_.handle)) {
    const Working working(*context_);
    for (OwnedStream* stream : {&copies_, &launches_})
      api.check(api.stream_create(stream->out(), stream_non_blocking), "create a stream");
    for (OwnedEvent* event : {&start_, &stop_})
      api.check(api.event_create(event->out(), 0), "create an event");
  }

  [[nodiscard]] const DeviceInfo& info() const override { return gpu_.info; }
  [[nodiscard]] const DeviceLimits& limits() const override { return gpu_.limits; }
  [[nodiscard]] bool is_timed() const override { return true; }
  [[nodiscard]] bool is_asynchronous() const override { return true; }

  [[nodiscard]] bool runs(const std::string& target) const override { return gpu_.runs(gpu_, target); }

  std::unique_ptr<Memory> allocate(std::size_t bytes) override {
    return std::make_unique<CudaMemory>(context_, bytes);
  }

  void write(std::byte* to, const void* host, std::size_t bytes) override {
    transfer("copy to the GPU", api_->write, address_of(to), host, bytes);
  }
  void read(void* host, const std::byte* from, std::size_t bytes) override {
    transfer("copy from the GPU", api_->read, host, address_of(from), bytes);
  }
  void copy(std::byte* to, const std::byte* from, std::size_t bytes) override {
    transfer("copy on the GPU", api_->copy, address_of(to), address_of(from), bytes);
  }
  void fill(std::byte* to, std::byte value, std::size_t bytes) override {
    transfer("fill the GPU's memory", api_->fill, address_of(to), static_cast<unsigned char>(value), bytes);
  }

  std::unique_ptr<Module> load(std::span<const std::byte> binary, const Plan& plan) override {
    return load_linked(binary, plan, {});
  }
  std::unique_ptr<Module> load_linked(std::span<const std::byte> binary, const Plan& plan,
                                      const Linkage& linkage) override {
    return load_module(context_, gpu_, binary, plan, linkage, copies_.get());
  }

  std::unique_ptr<Event> make_event() override { return make_event_in(context_); }

  void run(const std::function<void(Stream)>& work) override {
    const std::scoped_lock lock(launching_);
    const Working working(*context_);
    try {
      work(launches_.get());
    } catch (...) {
      api_->stream_wait(launches_.get());  // the caller is about to free what earlier stages use
      throw;
    }
    api_->check(api_->stream_wait(launches_.get()), "finish a launch");
  }

  // Either way, no delay of the host's falls between the events.
  double time(const std::function<void(Stream)>& work) override {
    const std::scoped_lock lock(launching_);
    const Working working(*context_);
    api_->call_on_host != nullptr ? run_behind_gate(work) : run_as_graph(work);
    float milliseconds = 0;
    api_->check(api_->event_elapsed(&milliseconds, start_.get(), stop_.get()), "read the GPU's clock");
    return 1e3 * milliseconds;
  }

  // This sees a capture on any stream that is ordered with the default one, and leaves it whole. A capture on
  // a non-blocking stream cannot be seen, but nothing here disturbs it.
  void check_ready() override {
    const Current current(*context_);
    int capturing = 0;
    api_->check(api_->is_capturing(nullptr, &capturing), "use the GPU now");
  }

  void wait_for_caller() override {
    const Working working(*context_);
    check_ready();
    api_->check(api_->stream_wait(nullptr), "wait for the default stream");
  }

  [[nodiscard]] bool is_lost() override {
    try {
      const Working working(*context_);
      return is_sticky(api_->stream_wait(copies_.get()));
    } catch (const Error&) {
      return true;
    }
  }

  [[nodiscard]] std::string driver_file() const override {
    Dl_info found{};
    return dladdr(reinterpret_cast<void*>(api_->device_count), &found) != 0 ? found.dli_fname : "";
  }

  // A copy reads and writes each byte once, and is large enough to pass through the cache several times.
  std::optional<double> measure_bandwidth() override {
    const std::size_t cache = gpu_.info.cache_bytes.empty() ? 0 : gpu_.info.cache_bytes.back();
    const std::size_t bytes = std::max(8 * cache, std::size_t{256} << 20);
    try {
      const auto from = allocate(bytes);
      const auto to = allocate(bytes);
      double best_us = std::numeric_limits<double>::infinity();
      for (int run = 0; run < 5; ++run) {
        best_us = std::min(best_us, time([&](Stream /*launches*/) {
                             api_->check(api_->copy(address_of(to->data()), address_of(from->data()), bytes,
                                                    launches_.get()),
                                         "copy on the GPU");
                           }));
      }
      if (best_us > 0) return 2e-3 * static_cast<double>(bytes) / best_us;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::out_of_memory) throw;
    }
    return std::nullopt;
  }

 private:
  template <class Function, class To, class From>
  void transfer(const char* doing, Function function, To to, From from, std::size_t bytes) {
    if (bytes == 0) return;
    const Working working(*context_);
    api_->check(function(to, from, bytes, copies_.get()), doing);
    api_->check(api_->stream_wait(copies_.get()), doing);
  }

  // The stream stands still until all is queued. A queue that is full would never take it all, so the gate
  // also opens by itself.
  void run_behind_gate(const std::function<void(Stream)>& work) {
    CUstream_st* stream = launches_.get();
    try {
      std::promise<void> queued;  // which opens the gate as it goes
      auto gate = std::make_unique<std::future<void>>(queued.get_future());
      const auto wait = [](void* data) {
        const std::unique_ptr<std::future<void>> own(static_cast<std::future<void>*>(data));
        own->wait_for(std::chrono::milliseconds(100));
      };
      api_->check(api_->call_on_host(stream, wait, gate.get()), "begin a timed run");
      std::ignore = gate.release();
      api_->check(api_->event_record(start_.get(), stream, 0), "start the GPU's clock");
      work(stream);
      api_->check(api_->event_record(stop_.get(), stream, 0), "stop the GPU's clock");
    } catch (...) {
      api_->stream_wait(stream);
      throw;
    }
    api_->check(api_->stream_wait(stream), "finish a timed run");
  }

  // The events are nodes of one graph with the work.
  void run_as_graph(const std::function<void(Stream)>& work) {
    OwnedGraph graph(context_);
    capture(work, graph);
    Owned<CUgraphExec_st*, &Driver::executable_destroy> executable(context_);
    api_->check(api_->graph_instantiate(executable.out(), graph.get(), 0), "build a graph to time");
    api_->check(api_->graph_upload(executable.get(), launches_.get()), "upload a graph to time");
    api_->check(api_->graph_launch(executable.get(), launches_.get()), "start a timed run");
    api_->check(api_->stream_wait(launches_.get()), "finish a timed run");
  }

  void capture(const std::function<void(Stream)>& work, OwnedGraph& graph) {
    CUstream_st* stream = launches_.get();
    api_->check(api_->begin_capture(stream, capture_relaxed), "begin a graph to time");
    try {
      api_->check(api_->event_record(start_.get(), stream, record_as_node), "start the GPU's clock");
      work(stream);
      api_->check(api_->event_record(stop_.get(), stream, record_as_node), "stop the GPU's clock");
    } catch (...) {
      api_->end_capture(stream, graph.out());
      throw;
    }
    api_->check(api_->end_capture(stream, graph.out()), "end a graph to time");
  }

  const Driver* api_;
  Gpu gpu_;
  std::shared_ptr<const Context> context_;
  OwnedStream copies_{context_};
  std::mutex launching_;  // guards the three below
  OwnedStream launches_{context_};
  OwnedEvent start_{context_};
  OwnedEvent stop_{context_};
};

}  // namespace

std::shared_ptr<Device> open_gpu(const Driver& api, Gpu gpu) {
  return std::make_shared<CudaDevice>(api, std::move(gpu));
}

}  // namespace kiln::detail::cuda
