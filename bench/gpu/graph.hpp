// Launches captured once as a CUDA graph, on the first GPU.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "jit/device/cuda/context.hpp"
#include "kiln/plan.hpp"

namespace kiln::bench {

class CudaGraph {
 public:
  // `launches` runs twice. The first time is outside the capture, so that a library may set itself up.
  explicit CudaGraph(const std::function<void(Stream)>& launches) {
    const detail::cuda::Working working(*context_);
    api_.check(api_.stream_create(stream_.out(), detail::cuda::stream_non_blocking), "create a stream");
    launches(stream_.get());
    api_.check(api_.stream_wait(stream_.get()), "finish the first launches");
    detail::cuda::Owned<CUgraph_st*, &Driver::graph_destroy> graph(context_);
    api_.check(api_.begin_capture(stream_.get(), detail::cuda::capture_relaxed), "begin a graph");
    launches(stream_.get());
    api_.check(api_.end_capture(stream_.get(), graph.out()), "end a graph");
    api_.check(api_.graph_instantiate(graph_.out(), graph.get(), 0), "build a graph");
  }

  // Queues it so many times, and waits once.
  void run(std::size_t repeats) const {
    const detail::cuda::Current current(*context_);
    for (std::size_t i = 0; i < repeats; ++i)
      api_.check(api_.graph_launch(graph_.get(), stream_.get()), "launch a graph");
    api_.check(api_.stream_wait(stream_.get()), "finish a graph");
  }

 private:
  using Driver = detail::cuda::Driver;

  static std::shared_ptr<const detail::cuda::Context> first_gpu() {
    const Driver& api = detail::cuda::driver();
    int device = 0;
    api.check(api.device_get(&device, 0), "find the first GPU");
    return std::make_shared<detail::cuda::Context>(api, device);
  }

  std::shared_ptr<const detail::cuda::Context> context_ = first_gpu();
  const Driver& api_ = context_->api();
  detail::cuda::Owned<CUstream_st*, &Driver::stream_destroy> stream_{context_};
  detail::cuda::Owned<CUgraphExec_st*, &Driver::executable_destroy> graph_{context_};
};

}  // namespace kiln::bench
