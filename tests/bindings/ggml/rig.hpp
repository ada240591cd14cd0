// Drives the back end as llama.cpp does: through ggml's loader, its probes for weights, and its scheduler.
#pragma once

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml.h>

#include <array>
#include <functional>
#include <random>
#include <stdexcept>
#include <vector>

#include "bindings/ggml/report.hpp"

namespace kiln::test {

inline ggml_backend_dev_t kiln_device() {
  static ggml_backend_reg* const registry = ggml_backend_load(KILN_GGML_BACKEND);
  if (registry == nullptr) throw std::runtime_error("ggml did not load the back end");
  return ggml_backend_reg_dev_get(registry, 0);
}

template <class Function>
Function find_function(ggml_backend_dev_t device, const char* name) {
  return reinterpret_cast<Function>(
      ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device), name));
}

inline const ggml::Counts& counts() {
  return find_function<ggml::Counts& (*)()>(kiln_device(), "kiln_counts")();
}

inline ggml_context_ptr make_context() {
  return ggml_context_ptr(ggml_init({256 * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true}));
}

// In ggml's layout. They depend only on the seed and the tensor's type and sizes.
inline std::vector<char> random_bytes(const ggml_tensor& tensor, unsigned seed) {
  std::minstd_rand engine(seed + 1);
  std::vector<float> values(static_cast<std::size_t>(ggml_nelements(&tensor)));
  for (float& value : values) value = static_cast<float>(engine() % 2001) / 1000 - 1;
  std::vector<char> bytes(ggml_nbytes(&tensor));
  ggml_quantize_chunk(tensor.type, values.data(), bytes.data(), 0, ggml_nrows(&tensor), tensor.ne[0],
                      nullptr);
  return bytes;
}

inline double nmse(const std::vector<float>& got, const std::vector<float>& expected) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error += (got.at(i) - expected[i]) * (got[i] - expected[i]);
    norm += expected[i] * expected[i];
  }
  return error / norm;
}

// One graph with its data: on kiln, or on ggml's reference code with plain weights.
class Rig {
 public:
  using Sizes = std::array<std::int64_t, 4>;

  Rig(bool with_kiln, int threads) : with_kiln_(with_kiln) {
    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    if (with_kiln) backends_.emplace_back(ggml_backend_dev_init(kiln_device(), nullptr));
    backends_.emplace_back(ggml_backend_dev_init(cpu, nullptr));
    find_function<ggml_backend_set_n_threads_t>(cpu, "ggml_backend_set_n_threads")(backends_.back().get(),
                                                                                   threads);
    if (const auto use_reference =
            find_function<void (*)(ggml_backend_t, bool)>(cpu, "ggml_backend_cpu_set_use_ref"))
      use_reference(backends_.back().get(), !with_kiln);
  }

  [[nodiscard]] ggml_context* context() const { return nodes_.get(); }

  ggml_tensor* weight(ggml_type type, Sizes sizes) {
    ggml_tensor* tensor =
        allocate(with_kiln_ ? ggml_backend_dev_buffer_type(kiln_device()) : ggml_backend_cpu_buffer_type(),
                 type, sizes);
    ggml_backend_buffer_set_usage(tensor->buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    return filled(tensor);
  }

  ggml_tensor* input(ggml_type type, Sizes sizes) {
    return filled(allocate(ggml_backend_cpu_buffer_type(), type, sizes));
  }

  // Element i, in memory's order, is value(i).
  template <class T>
  ggml_tensor* input(ggml_type type, Sizes sizes, const std::function<T(std::int64_t)>& value) {
    ggml_tensor* tensor = allocate(ggml_backend_cpu_buffer_type(), type, sizes);
    for (std::int64_t i = 0; i < ggml_nelements(tensor); ++i) static_cast<T*>(tensor->data)[i] = value(i);
    return tensor;
  }

  std::vector<float> compute(ggml_tensor* result) {
    ggml_set_output(result);
    ggml_cgraph* graph = ggml_new_graph(context());
    ggml_build_forward_expand(graph, result);
    std::array backends{backends_.front().get(), backends_.back().get()};
    const ggml_backend_sched_ptr scheduler(ggml_backend_sched_new(
        backends.data(), nullptr, static_cast<int>(backends_.size()), GGML_DEFAULT_GRAPH_SIZE, false, true));
    if (ggml_backend_sched_graph_compute(scheduler.get(), graph) != GGML_STATUS_SUCCESS)
      throw std::runtime_error("the graph failed");
    if (ggml_backend_sched_get_n_splits(scheduler.get()) != 1)
      throw std::runtime_error("the graph was split");
    std::vector<float> values(static_cast<std::size_t>(ggml_nelements(result)));
    ggml_backend_tensor_get(result, values.data(), 0, ggml_nbytes(result));
    return values;
  }

 private:
  ggml_tensor* allocate(ggml_backend_buffer_type_t buffer_type, ggml_type type, Sizes sizes) {
    ggml_tensor* tensor = ggml_new_tensor(leaves_.get(), type, 4, sizes.data());
    buffers_.emplace_back(ggml_backend_alloc_ctx_tensors_from_buft(leaves_.get(), buffer_type));
    return tensor;
  }

  ggml_tensor* filled(ggml_tensor* tensor) {
    ggml_backend_tensor_set(tensor, random_bytes(*tensor, static_cast<unsigned>(buffers_.size())).data(), 0,
                            ggml_nbytes(tensor));
    return tensor;
  }

  bool with_kiln_;
  std::vector<ggml_backend_ptr> backends_;
  ggml_context_ptr leaves_ = make_context();
  ggml_context_ptr nodes_ = make_context();
  std::vector<ggml_backend_buffer_ptr> buffers_;
};

// How a graph fared on kiln.
struct Comparison {
  double nmse;  // beside ggml's own result
  std::uint64_t products;
  std::uint64_t attentions;
};

inline Comparison compare(const std::function<ggml_tensor*(Rig&)>& graph, int threads = 3) {
  const std::uint64_t products = counts().products;
  const std::uint64_t attentions = counts().attentions;
  Rig stock(false, 1);
  const std::vector<float> expected = stock.compute(graph(stock));
  Rig ours(true, threads);
  const std::vector<float> got = ours.compute(graph(ours));
  return {nmse(got, expected), counts().products - products, counts().attentions - attentions};
}

}  // namespace kiln::test
