// A case as ggml graphs: one for each batch, with the operation once for each copy of the operands.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "bench/slots.hpp"

namespace kiln::bench {

using Tensors = std::vector<ggml_tensor*>;

ggml_type type_of(std::string_view quant);

// A context for so many tensors, whose data is elsewhere.
ggml_context_ptr make_context(std::size_t tensors, std::size_t graph_bytes = 0);

void require(ggml_status status);

// Leaves out all of ggml's messages but warnings and errors.
void quieten_ggml();

// Products are matmul, softmax, matmul, on transposed values. Grouped, the queries of a KV head form a batch.
enum class AttentionGraph { flash, products, grouped_products };

struct Placement {
  std::vector<ggml_backend_buffer_type_t> operands = {};  // those left out lie with the activations
  ggml_backend_buffer_type_t activations = ggml_backend_cpu_buffer_type();
  ggml_type x_as = GGML_TYPE_F32;  // the products' x is first converted to this
  AttentionGraph attention = AttentionGraph::flash;
  bool f16_values = false;  // where they are transposed, whatever the cache's type
  bool masked = false;  // ggml-cuda's flash attention shares loads among query heads only if it has a mask
};

class Graphs {
 public:
  Graphs(const Inputs& inputs, const Placement& placement);

  ggml_cgraph* operator[](std::size_t batch) const { return graphs_[batch]; }
  [[nodiscard]] std::vector<float> output() const;

 private:
  Tensors new_copies(const Stored& operand, std::size_t count, ggml_backend_buffer_type_t type);
  void place_nodes(ggml_cgraph* graph, int first, ggml_backend_buffer_type_t type);

  ggml_context_ptr context_;
  Slots x_memory_;
  std::vector<Slots> operands_;
  std::vector<Slots> results_;  // for each node of the operation, shared by all its copies
  Tensors outputs_;
  std::vector<ggml_cgraph*> graphs_;
};

}  // namespace kiln::bench
