// ggml-cuda, through ggml's back-end interface. It captures a graph that it meets again as a CUDA graph.
#include <utility>

#include "bench/ggml_graphs.hpp"
#include "kiln/error.hpp"

namespace kiln::bench {
namespace {

class BackendContender final : public Contender {
 public:
  BackendContender(const Inputs& inputs, ggml_backend_dev_t device, std::string name,
                   const Placement& placement)
      : name_(std::move(name)),
        repeats_(inputs.repeats),
        graphs_(inputs, placement),
        backend_(ggml_backend_dev_init(device, nullptr)) {
    if (!backend_) throw Error(ErrorKind::failed, "cannot start " + name_);
  }

  [[nodiscard]] std::string name() const override { return name_; }

  [[nodiscard]] bool is_supported() const {
    for (int i = 0; i < ggml_graph_n_nodes(graphs_[0]); ++i) {
      if (!ggml_backend_supports_op(backend_.get(), ggml_graph_node(graphs_[0], i))) return false;
    }
    return true;
  }

  void run(std::size_t batch) override {
    for (std::size_t i = 0; i < repeats_; ++i)
      require(ggml_backend_graph_compute_async(backend_.get(), graphs_[batch]));
    ggml_backend_synchronize(backend_.get());
  }

  [[nodiscard]] std::vector<float> output() const override { return graphs_.output(); }

 private:
  std::string name_;
  std::size_t repeats_;
  Graphs graphs_;
  ggml_backend_ptr backend_;
};

struct Path {
  std::string name;
  Placement placement = {};
};

std::vector<Path> gpu_paths(const Case& work, bool stand_in) {
  if (work.op == Operation::attention) {
    return {
        {"ggml-cuda flash attention"},
        {"ggml-cuda flash attention with a mask", {.masked = true}},
        {"ggml-cuda grouped matmuls", {.attention = AttentionGraph::grouped_products, .f16_values = true}}};
  }
  std::vector<Path> paths = {{"ggml-cuda"}};
  if (!has_weights(work)) return paths;
  // Given 16-bit activations, ggml-cuda dequantizes the weights if need be, and calls cuBLAS. Its CPU back
  // end takes those only with weights of the same type.
  const ggml_type type = type_of(work.quant);
  if (!ggml_is_quantized(type)) {
    if (type != GGML_TYPE_F32) paths.push_back({"cuBLAS", {.x_as = type}});
  } else if (work.m >= 32 && !stand_in) {
    paths.push_back({"dequantize and cuBLAS", {.x_as = GGML_TYPE_F16}});
  }
  return paths;
}

}  // namespace

Contenders ggml_gpu_contenders(const Inputs& inputs, bool stand_in) {
  quieten_ggml();
  ggml_backend_dev_t device = ggml_backend_dev_by_name(stand_in ? "CPU" : "CUDA0");
  if (device == nullptr)
    throw Error(ErrorKind::unavailable, "ggml finds no CUDA device, so nothing was timed");
  Contenders contenders;
  for (auto& [name, placement] : gpu_paths(inputs.work, stand_in)) {
    placement.activations = ggml_backend_dev_buffer_type(device);
    auto contender = std::make_unique<BackendContender>(
        inputs, device, stand_in ? "ggml on the CPU (no GPU), in place of " + name : name, placement);
    if (contender->is_supported()) contenders.push_back(std::move(contender));
  }
  if (contenders.empty()) throw Error(ErrorKind::failed, "ggml-cuda cannot compute " + name_of(inputs.work));
  return contenders;
}

}  // namespace kiln::bench
