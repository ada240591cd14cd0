// What ggml loads: one device, KILN. Its buffer type collects a model's quantized weights, and the CPU back
// end then computes with them through kiln (see takeover.hpp). Given a graph directly, as by
// test-backend-ops, the device hands it to a CPU back end of its own, so the same code runs.
#include <ggml-backend-impl.h>

#include <cstdio>
#include <string_view>

#include "bindings/ggml/attention.hpp"
#include "bindings/ggml/buffer.hpp"
#include "bindings/ggml/lookup.hpp"
#include "bindings/ggml/products.hpp"
#include "bindings/ggml/report.hpp"
#include "bindings/ggml/takeover.hpp"

namespace kiln::ggml {
namespace {

constexpr const char* name = "KILN";
constexpr const char* description = "kiln's kernels on the CPU";

ggml_backend_t inner(ggml_backend_t backend) { return static_cast<ggml_backend_t>(backend->context); }

ggml_backend_t make_backend(ggml_backend_dev_t device, const char* /*settings*/) {
  static ggml_guid guid = {'k',  'i',  'l',  'n',  0x5e, 0x21, 0x4c, 0x9a,
                           0xb3, 0x07, 0x6d, 0xe2, 0x48, 0x1f, 0x90, 0xc5};
  report_share();
  ggml_backend_i functions{};
  functions.get_name = [](ggml_backend_t /*backend*/) { return name; };
  functions.free = [](ggml_backend_t backend) {
    ggml_backend_free(inner(backend));
    delete backend;
  };
  functions.graph_compute = [](ggml_backend_t backend, ggml_cgraph* graph) {
    return ggml_backend_graph_compute(inner(backend), graph);
  };
  return new ggml_backend{&guid, functions, device, make_cpu_backend()};
}

void set_threads(ggml_backend_t backend, int threads) { set_cpu_threads(inner(backend), threads); }

bool computes_nothing(const ggml_tensor& node) {
  return node.op == GGML_OP_NONE || node.op == GGML_OP_VIEW || node.op == GGML_OP_RESHAPE ||
         node.op == GGML_OP_PERMUTE || node.op == GGML_OP_TRANSPOSE;
}

// ggml is quicker with a stack of small matrices, such as one for each head. Of the tables, only the tokens'
// may also be a model's output matrix; the others can stay in the file.
bool takes_weight(const ggml_tensor& node, const ggml_tensor& weight) {
  const bool multiplies =
      is_product(node) && (node.op == GGML_OP_MUL_MAT_ID || weight.ne[2] * weight.ne[3] == 1);
  const bool embeds = is_lookup(node) && std::string_view(weight.name) == "token_embd.weight";
  const bool taken = &weight == node.src[0] && (multiplies || embeds);
  note_offer(weight, taken);
  // Norms and biases are only stored. Read from a mapped file, they would bring the matrices around them back
  // into memory.
  return taken || (weight.type == GGML_TYPE_F32 && ggml_nrows(&weight) == 1);
}

bool supports(ggml_backend_dev_t /*device*/, const ggml_tensor* node) {
  if (computes_nothing(*node)) return true;
  for (const ggml_tensor* source : node->src) {
    const ggml_backend_buffer* buffer = source != nullptr ? owner_of(*source).buffer : nullptr;
    if (buffer == nullptr) continue;
    // The scheduler gives these nodes to the CPU back end, with no split and no copy.
    if (buffer->buft != buffer_type() || buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) return false;
    // This is how a loader asks where a weight should go.
    if (buffer->size == 0 && source->op == GGML_OP_NONE) return takes_weight(*node, *source);
  }
  return is_product(*node) || is_lookup(*node) || is_attention(*node);
}

ggml_backend_device_i device_functions() {
  ggml_backend_device_i functions{};
  functions.get_name = [](ggml_backend_dev_t /*device*/) { return name; };
  functions.get_description = [](ggml_backend_dev_t /*device*/) { return description; };
  functions.get_memory = [](ggml_backend_dev_t /*device*/, std::size_t* free, std::size_t* total) {
    *free = *total = 0;
  };
  functions.get_type = [](ggml_backend_dev_t /*device*/) { return GGML_BACKEND_DEVICE_TYPE_ACCEL; };
  functions.get_props = [](ggml_backend_dev_t /*device*/, ggml_backend_dev_props* properties) {
    *properties = {};
    properties->name = name;
    properties->description = description;
    properties->type = GGML_BACKEND_DEVICE_TYPE_ACCEL;
  };
  functions.init_backend = make_backend;
  functions.get_buffer_type = [](ggml_backend_dev_t /*device*/) { return buffer_type(); };
  functions.supports_op = supports;
  functions.supports_buft = [](ggml_backend_dev_t /*device*/, ggml_backend_buffer_type_t type) {
    return type == buffer_type();
  };
  return functions;
}

void* find_function(ggml_backend_reg_t /*registry*/, const char* wanted) {
  if (std::string_view(wanted) == "ggml_backend_set_n_threads") return reinterpret_cast<void*>(&set_threads);
  return std::string_view(wanted) == "kiln_counts" ? reinterpret_cast<void*>(&counts) : nullptr;
}

ggml_backend_reg_t make_registry() {
  if (const std::string why = take_over(); !why.empty()) {
    std::fprintf(stderr, "kiln: the back end is not used: %s\n", why.c_str());
    return nullptr;
  }
  static ggml_backend_reg registry{};
  static ggml_backend_device device{device_functions(), &registry, nullptr};
  buffer_type()->device = &device;
  registry.api_version = GGML_BACKEND_API_VERSION;
  registry.iface.get_name = [](ggml_backend_reg_t /*registry*/) { return name; };
  registry.iface.get_device_count = [](ggml_backend_reg_t /*registry*/) -> std::size_t { return 1; };
  registry.iface.get_device = [](ggml_backend_reg_t /*registry*/, std::size_t /*index*/) { return &device; };
  registry.iface.get_proc_address = find_function;
  return &registry;
}

}  // namespace
}  // namespace kiln::ggml

extern "C" __attribute__((visibility("default"))) ggml_backend_reg_t ggml_backend_init() {
  static ggml_backend_reg* const registry = kiln::ggml::make_registry();
  return registry;
}
