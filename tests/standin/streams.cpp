// Streams, captures, graphs and events.
#include <algorithm>
#include <utility>

#include "tests/standin/state.hpp"

namespace standin {
namespace {

constexpr int capture_global = 0;
thread_local int thread_mode = capture_global;

struct GraphObject : Object {
  Graph graph;
};

struct Executable : Object {
  Graph graph;
};

struct Event : Object {
  std::optional<double> time_us;
};

template <class Predicate>
std::vector<Stream*> capturing(const Predicate& wanted) {
  std::vector<Stream*> streams;
  for (const auto& [handle, object] : state().objects) {
    auto* stream = object->alive ? dynamic_cast<Stream*>(object.get()) : nullptr;
    if (stream != nullptr && stream->capture && wanted(*stream, *stream->capture)) streams.push_back(stream);
  }
  return streams;
}

// The captures that any use of this stream would have to join.
std::vector<Stream*> joined_captures(const Stream& used) {
  if (&used != &used.owner->default_stream) return {};
  return capturing(
      [&](const Stream& other, const Capture&) { return other.owner == used.owner && other.blocking; });
}

void spoil(const std::vector<Stream*>& streams, int status) {
  for (Stream* stream : streams) {
    if (stream->capture) stream->capture->spoiled = true;
  }
  require(streams.empty(), status);
}

template <class Predicate>
void drain(Context& context, const Predicate& wanted) {
  for (auto& [stream, work] : std::exchange(context.queue, {})) {
    if (!wanted(*stream)) {
      context.queue.emplace_back(stream, std::move(work));
    } else if (state().sticky == 0) {
      work(false);
    }
  }
  require(state().sticky == 0, state().sticky);
}

}  // namespace

Stream& find_stream(const void* handle) {
  return handle == nullptr ? current().default_stream : find_own<Stream>(handle);
}

void enqueue(Stream& stream, Work work) {
  spoil(joined_captures(stream), capture_implicit);
  if (stream.capture) {
    require(!stream.capture->spoiled, capture_invalidated);
    stream.capture->graph.nodes.push_back(std::move(work));
  } else if (stream.timed) {
    stream.owner->queue.emplace_back(&stream, [work = std::move(work)](bool) { work(true); });
  } else {
    stream.owner->queue.emplace_back(&stream, std::move(work));
  }
}

void wait_for(Stream& stream) {
  stream.timed = false;
  drain(*stream.owner,
        [&](const Stream& other) { return &other == &stream || (other.blocking && stream.blocking); });
}

void wait_for(Context& context) {
  drain(context, [](const Stream&) { return true; });
}

void unsafe_call() {
  if (thread_mode == capture_relaxed) return;
  spoil(capturing([](const Stream&, const Capture& capture) {
          if (capture.thread == std::this_thread::get_id()) return capture.mode != capture_relaxed;
          return thread_mode == capture_global && capture.mode == capture_global;
        }),
        capture_unsupported);
}

STANDIN_API cuThreadExchangeStreamCaptureMode(int* mode) {
  return serve(__func__, [&] { std::swap(*mode, thread_mode); });
}

STANDIN_API cuStreamCreate(CUstream_st** out, unsigned flags) {
  return serve(__func__, [&] {
    auto& stream = create<Stream>(&current());
    stream.blocking = flags != stream_non_blocking;
    give(out, stream);
  });
}

STANDIN_API cuStreamDestroy_v2(CUstream_st* stream) {
  return serve(__func__, [&] { find<Stream>(stream).alive = false; });
}

STANDIN_API cuStreamSynchronize(CUstream_st* handle) {
  return serve(__func__, [&] {
    Stream& stream = find_stream(handle);
    if (stream.capture) spoil({&stream}, capture_unsupported);
    spoil(joined_captures(stream), capture_implicit);
    unsafe_call();
    wait_for(stream);
  });
}

STANDIN_API cuStreamIsCapturing(CUstream_st* handle, int* status) {
  return serve(__func__, [&] {
    const Stream& stream = find_stream(handle);
    require(joined_captures(stream).empty(), capture_implicit);
    *status = stream.capture ? 1 + static_cast<int>(stream.capture->spoiled) : 0;
  });
}

STANDIN_API cuStreamBeginCapture_v2(CUstream_st* handle, int mode) {
  return serve(__func__, [&] {
    require(handle != nullptr, capture_unsupported);
    Stream& stream = find_stream(handle);
    require(!stream.capture, illegal_state);
    stream.capture = Capture{.mode = mode, .thread = std::this_thread::get_id()};
  });
}

STANDIN_API cuStreamEndCapture(CUstream_st* handle, CUgraph_st** out) {
  return serve(__func__, [&] {
    std::optional<Capture> capture = std::exchange(find_stream(handle).capture, std::nullopt);
    *out = nullptr;
    if (!capture) throw Refusal{illegal_state};
    require(!capture->spoiled, capture_invalidated);
    auto& object = create<GraphObject>(&current());
    object.graph = std::move(capture->graph);
    give(out, object);
  });
}

STANDIN_API cuGraphDestroy(CUgraph_st* graph) {
  return serve(__func__, [&] {
    find<GraphObject>(graph).graph = {};
    find<GraphObject>(graph).alive = false;
  });
}

STANDIN_API cuGraphInstantiateWithFlags(CUgraphExec_st** out, CUgraph_st* graph,
                                        unsigned long long /*flags*/) {
  return serve(__func__, [&] {
    const Graph& source = find_own<GraphObject>(graph).graph;
    auto& executable = create<Executable>(&current());
    executable.graph = source;
    give(out, executable);
  });
}

STANDIN_API cuGraphUpload(CUgraphExec_st* executable, CUstream_st* stream) {
  return serve(__func__, [&] {
    find_own<Executable>(executable);
    find_stream(stream);
  });
}

STANDIN_API cuGraphLaunch(CUgraphExec_st* executable, CUstream_st* stream) {
  return serve(__func__, [&] {
    enqueue(find_stream(stream), [graph = find_own<Executable>(executable).graph](bool) {
      for (const Work& node : graph.nodes) node(graph.timed);
    });
  });
}

STANDIN_API cuGraphExecDestroy(CUgraphExec_st* executable) {
  return serve(__func__, [&] {
    find<Executable>(executable).graph = {};
    find<Executable>(executable).alive = false;
  });
}

STANDIN_API cuEventCreate(CUevent_st** out, unsigned /*flags*/) {
  return serve(__func__, [&] { give(out, create<Event>(&current())); });
}

STANDIN_API cuEventDestroy_v2(CUevent_st* event) {
  return serve(__func__, [&] { find<Event>(event).alive = false; });
}

// Without the flag a captured record only orders streams, and keeps no time. Outside a capture it is illegal.
STANDIN_API cuEventRecordWithFlags(CUevent_st* handle, CUstream_st* stream_handle, unsigned flags) {
  return serve(__func__, [&] {
    auto& event = find_own<Event>(handle);
    Stream& stream = find_stream(stream_handle);
    require(stream.capture || flags != record_as_node, illegal_state);
    event.time_us.reset();
    if (stream.capture && flags != record_as_node) return;
    if (stream.capture) stream.capture->graph.timed = true;
    enqueue(stream, [&event](bool) { event.time_us = state().clock_us; });
  });
}

STANDIN_API cuEventElapsedTime_v2(float* milliseconds, CUevent_st* start, CUevent_st* stop) {
  return serve(__func__, [&] {
    const auto& from = find_own<Event>(start).time_us;
    const auto& to = find_own<Event>(stop).time_us;
    if (!from || !to) throw Refusal{not_ready};
    *milliseconds = static_cast<float>((*to - *from) / 1e3);
  });
}

}  // namespace standin
