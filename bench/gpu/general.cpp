#include "bench/gpu/general.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "bench/gpu/graph.hpp"
#include "bench/gpu/peers.hpp"
#include "bench/kiln_operations.hpp"
#include "kiln/error.hpp"

namespace kiln::bench {
namespace {

Bytes contents_of(const Array& array) {
  Bytes bytes(array.bytes, std::byte{0xFF});  // NaN
  for (std::size_t at = 0; at < bytes.size() && !array.pattern.empty(); at += array.pattern.size())
    std::copy_n(array.pattern.begin(), std::min(array.pattern.size(), bytes.size() - at), &bytes[at]);
  return bytes;
}

using Launch = std::function<void(Bytes& call, Stream stream)>;

// One launch with each copy of all the arrays, on the tuner's device.
class GeneralContender final : public Contender {
 public:
  GeneralContender(const Tuner& tuner, const Inputs& inputs, const Workload& workload, std::string name,
                   Launch launch)
      : name_(std::move(name)),
        launch_(std::move(launch)),
        repeats_(inputs.repeats),
        calls_(inputs.batch_size, workload.cases.front().call),
        output_(workload.cases.front().outputs.at(0)) {
    for (const Array& array : workload.weights) add_copies(tuner, array);
    for (const Array& array : workload.cases.front().inputs) add_copies(tuner, array);
    add_copies(tuner, output_.array);
    if (tuner.limits().kind == DeviceKind::gpu) graph_.emplace([this](Stream stream) { launch_all(stream); });
  }

  [[nodiscard]] std::string name() const override { return name_; }

  void run(std::size_t /*batch*/) override {
    if (graph_) graph_->run(repeats_);
    for (std::size_t i = 0; i < repeats_ && !graph_; ++i) launch_all(nullptr);
  }

  [[nodiscard]] std::vector<float> output() const override {
    Bytes bytes(output_.array.bytes);
    buffers_.back().read(bytes.data(), bytes.size());
    // Of an index only the low half counts, since CUB puts the value in the other.
    const bool has_indices = output_.holds == Holds::indices;
    std::vector<float> values(bytes.size() / (has_indices ? sizeof(i64) : bytes_of(output_.element)));
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] = has_indices ? static_cast<float>(reinterpret_cast<const i32*>(bytes.data())[2 * i])
                              : load_element(output_.element, bytes.data(), static_cast<i64>(i));
    }
    return values;
  }

 private:
  void add_copies(const Tuner& tuner, const Array& array) {
    const Bytes contents = contents_of(array);
    for (Bytes& call : calls_) {
      Buffer& buffer = buffers_.emplace_back(tuner.allocate(contents.size()));
      buffer.write(contents.data(), contents.size());
      const void* address = buffer.data();
      std::memcpy(&call[array.pointer_offset], static_cast<const void*>(&address), sizeof address);
    }
  }

  void launch_all(Stream stream) {
    for (Bytes& call : calls_) launch_(call, stream);
  }

  std::string name_;
  Launch launch_;
  std::size_t repeats_;
  std::vector<Bytes> calls_;
  Output output_;
  std::vector<Buffer> buffers_;
  std::optional<CudaGraph> graph_;
};

std::unique_ptr<Contender> tuned(Tuner& tuner, const Inputs& inputs, const Task& task,
                                 const Workload& workload, const std::string& label) {
  const AnyPrepared prepared = tuner.prepare(task);
  const auto launch = [prepared, m = inputs.work.m, scratch = tuner.allocate(prepared.workspace_bytes())](
                          Bytes& call, Stream stream) {
    auto& workspace = *reinterpret_cast<Workspace*>(call.data());
    workspace = {scratch.data(), scratch.size()};
    prepared.launch(workspace, m, stream);
  };
  return std::make_unique<GeneralContender>(tuner, inputs, workload, label + winner_of(prepared), launch);
}

decltype(&add_library_peers) open_libraries(const std::string& folder) {
  void* library = dlopen((folder + "/peers.so").c_str(), RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, "add_library_peers") : nullptr;
  if (function == nullptr)
    throw Error(ErrorKind::unavailable, std::string("cannot load the peers: ") + dlerror());
  return reinterpret_cast<decltype(&add_library_peers)>(function);
}

}  // namespace

Contenders general_contenders(Tuner& tuner, const Inputs& inputs, const Settings& settings) {
  const Task task = make_task(request_for(inputs.work, Layout::gguf));
  const Workload workload = task.workload(inputs.work.m, 1);
  Contenders contenders;
  LibraryPeers peers;
  if (settings.stand_in) {
    if (!settings.peers.empty()) open_libraries(settings.peers);
    Tuner cpu({.device = "cpu", .cache = "", .trials = 1});
    contenders.push_back(tuned(cpu, inputs, task, workload, "kiln on the CPU (no GPU): "));
  } else {
    open_libraries(settings.peers)(task.op, *find_format(task.quant).element,
                                   workload.cases.front().call.data(), peers);
    if (peers.empty()) throw Error(ErrorKind::failed, "bench/gpu has no peer for " + name_of(inputs.work));
  }
  for (const LibraryPeer& peer : peers) {
    const auto launch = [peer](Bytes& call, Stream stream) { peer.launch(call.data(), stream); };
    contenders.push_back(std::make_unique<GeneralContender>(tuner, inputs, workload, peer.name, launch));
  }
  contenders.push_back(tuned(tuner, inputs, task, workload, ""));
  return contenders;
}

}  // namespace kiln::bench
