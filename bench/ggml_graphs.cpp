#include "bench/ggml_graphs.hpp"

#include <cstdio>

#include "bench/ggml_operations.hpp"
#include "kiln/error.hpp"
#include "kiln/request.hpp"

namespace kiln::bench {
namespace {

constexpr std::size_t tensors_per_operation = 12;  // qkv with biases has the most

std::size_t graph_size(const Inputs& inputs) { return tensors_per_operation * inputs.batch_size + 1; }

ggml_tensor* place(ggml_tensor* tensor, const Slots& slots, std::size_t index) {
  require(ggml_backend_tensor_alloc(slots.buffer(), tensor, slots[index]));
  return tensor;
}

}  // namespace

ggml_type type_of(std::string_view quant) { return static_cast<ggml_type>(find_format(quant).gguf_type); }

ggml_context_ptr make_context(std::size_t tensors, std::size_t graph_bytes) {
  return ggml_context_ptr(ggml_init({tensors * ggml_tensor_overhead() + graph_bytes, nullptr, true}));
}

void require(ggml_status status) {
  if (status != GGML_STATUS_SUCCESS) throw Error(ErrorKind::failed, ggml_status_to_string(status));
}

void quieten_ggml() {
  ggml_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
      },
      nullptr);
}

Graphs::Graphs(const Inputs& inputs, const Placement& placement)
    : context_(make_context(inputs.batches * graph_size(inputs) + 1,
                            inputs.batches * ggml_graph_overhead_custom(graph_size(inputs), false))),
      x_memory_(1, inputs.x.size() * sizeof(float), placement.activations) {
  const Case& work = inputs.work;
  ggml_tensor* x =
      place(ggml_new_tensor_2d(context_.get(), GGML_TYPE_F32, input_width(work), work.m), x_memory_, 0);
  ggml_backend_tensor_set(x, inputs.x.data(), 0, ggml_nbytes(x));

  std::vector<Tensors> copies(inputs.batches * inputs.batch_size);
  for (std::size_t i = 0; i < inputs.operands.size(); ++i) {
    const Tensors tensors =
        new_copies(arrange(inputs.operands[i], work, placement), copies.size(),
                   i < placement.operands.size() ? placement.operands[i] : placement.activations);
    for (std::size_t copy = 0; copy < copies.size(); ++copy) copies[copy].push_back(tensors[copy]);
  }

  if (placement.masked) {
    const std::int64_t tokens = work.size("context");
    const Stored zeros{{Role::vector, "f16", 1, tokens}, Bytes(2 * static_cast<std::size_t>(tokens))};
    ggml_tensor* mask = new_copies(zeros, 1, placement.activations).front();
    for (Tensors& operands : copies) operands.push_back(mask);
  }

  for (std::size_t copy = 0; copy < copies.size(); ++copy) {
    if (copy % inputs.batch_size == 0)
      graphs_.push_back(ggml_new_graph_custom(context_.get(), graph_size(inputs), false));
    const int first = ggml_graph_n_nodes(graphs_.back());
    outputs_ = build_operation(context_.get(), work, placement, copies[copy], x);
    for (ggml_tensor* output : outputs_) ggml_build_forward_expand(graphs_.back(), output);
    place_nodes(graphs_.back(), first, placement.activations);
  }
}

std::vector<float> Graphs::output() const {
  std::vector<float> values;
  for (const ggml_tensor* output : outputs_) {
    const std::size_t before = values.size();
    values.resize(before + static_cast<std::size_t>(ggml_nelements(output)));
    ggml_backend_tensor_get(output, &values[before], 0, ggml_nbytes(output));
  }
  return values;
}

Tensors Graphs::new_copies(const Stored& operand, std::size_t count, ggml_backend_buffer_type_t type) {
  Tensors copies(count);
  for (ggml_tensor*& copy : copies)
    copy = ggml_new_tensor_2d(context_.get(), type_of(operand.quant), operand.k, operand.n);
  const Slots& slots = operands_.emplace_back(count, ggml_backend_buft_get_alloc_size(type, copies[0]), type);
  ggml_backend_buffer_set_usage(slots.buffer(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  for (std::size_t i = 0; i < count; ++i)
    ggml_backend_tensor_set(place(copies[i], slots, i), operand.rows.data(), 0, operand.rows.size());
  return copies;
}

void Graphs::place_nodes(ggml_cgraph* graph, int first, ggml_backend_buffer_type_t type) {
  std::size_t used = 0;
  for (int i = first; i < ggml_graph_n_nodes(graph); ++i) {
    ggml_tensor* node = ggml_graph_node(graph, i);
    if (node->view_src != nullptr) {
      require(ggml_backend_view_init(node));
      continue;
    }
    if (used == results_.size()) {
      results_.emplace_back(1, ggml_backend_buft_get_alloc_size(type, node), type);
      ggml_backend_buffer_clear(results_.back().buffer(), 0xFF);  // NaN
    }
    place(node, results_[used++], 0);
  }
}

}  // namespace kiln::bench
