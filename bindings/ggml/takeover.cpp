#include "bindings/ggml/takeover.hpp"

#include <dlfcn.h>
#include <ggml-cpp.h>
#include <ggml-cpu/traits.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "bindings/ggml/attention.hpp"
#include "bindings/ggml/buffer.hpp"
#include "bindings/ggml/identity.hpp"
#include "bindings/ggml/lookup.hpp"
#include "bindings/ggml/products.hpp"
#include "bindings/ggml/report.hpp"
#include "kernel_templates/common/parts.hpp"

// The CPU's library may be a module, whose symbols cannot be linked to.
ggml::cpu::tensor_traits::~tensor_traits() = default;
ggml::cpu::extra_buffer_type::~extra_buffer_type() = default;

namespace kiln::ggml {
namespace {

constexpr std::size_t alignment = parts::workspace_alignment;

ggml_backend_reg_t cpu_registry() { return ggml_backend_reg_by_name("CPU"); }

void (*barrier)(ggml_threadpool*) = nullptr;

// An exception must not pass through ggml's C code, and it has no way to fail a node.
template <class Work>
void or_abort(const ggml_tensor& node, Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    GGML_ABORT("kiln cannot compute %s: %s", node.name, error.what());
  }
}

template <class Params>
bool wants_reference(const Params& params) {
  if constexpr (requires { params.use_ref; }) return params.use_ref;
  return false;
}

template <std::size_t (*Size)(const ggml_tensor&, int), void (*Compute)(const ggml_tensor&, const Team&)>
struct Step final : ::ggml::cpu::tensor_traits {
  bool work_size(int threads, const ggml_tensor* node, std::size_t& size) override {
    or_abort(*node, [&] { size = Size(*node, threads) + alignment; });
    return true;
  }

  bool compute_forward(ggml_compute_params* params, ggml_tensor* node) override {
    if (node->op == GGML_OP_FLASH_ATTN_EXT && wants_reference(*params)) return false;
    auto* workspace = static_cast<std::byte*>(params->wdata);
    workspace += -reinterpret_cast<std::uintptr_t>(workspace) % alignment;
    or_abort(*node,
             [&] { Compute(*node, {params->ith, params->nth, workspace, params->threadpool, barrier}); });
    return true;
  }
};

bool reads_packed(const ggml_tensor& node) {
  return std::ranges::any_of(
      node.src, [](const ggml_tensor* source) { return source != nullptr && is_packed(*source); });
}

std::size_t no_workspace(const ggml_tensor& /*node*/, int /*threads*/) { return 0; }

// llama.cpp offers a weight for its usual operation only, and a model may have another use for it.
void compute_on_copies(const ggml_tensor& node, const Team& team) {
  if (team.thread != 0) return;
  if (is_packed(node)) throw std::runtime_error("it writes to packed weights");
  static std::once_flag once;
  std::call_once(once, [&] {
    say(std::string(ggml_op_desc(&node)) + " in '" + node.name +
        "' cannot read packed weights, so it runs on a second copy of them, on one thread");
  });
  ggml_tensor plain = node;
  std::array<ggml_tensor, GGML_MAX_SRC> sources{};
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (node.src[i] == nullptr || !is_packed(*node.src[i])) continue;
    ggml_tensor& source = sources[i] = *node.src[i];
    source.data = plain_copy(source);
    source.buffer = nullptr;
    source.view_src = nullptr;
    source.extra = nullptr;
    plain.src[i] = &source;
  }
  const ggml_context_ptr context(ggml_init({ggml_graph_overhead_custom(1, false), nullptr, true}));
  ggml_cgraph* graph = ggml_new_graph_custom(context.get(), 1, false);
  ggml_graph_add_node(graph, &plain);
  const ggml_backend_ptr cpu(make_cpu_backend());
  set_cpu_threads(cpu.get(), 1);
  if (ggml_backend_graph_compute(cpu.get(), graph) != GGML_STATUS_SUCCESS)
    throw std::runtime_error("ggml failed");
}

struct Takeover final : ::ggml::cpu::extra_buffer_type {
  bool supports_op(ggml_backend_dev_t /*device*/, const ggml_tensor* /*node*/) override { return true; }

  ::ggml::cpu::tensor_traits* get_tensor_traits(const ggml_tensor* node) override {
    if (node->op == GGML_OP_FLASH_ATTN_EXT && is_attention(*node)) return &attention;
    if (!reads_packed(*node)) return nullptr;
    if (is_product(*node) && is_packed(*node->src[0])) return &product;
    if (is_lookup(*node) && is_packed(*node->src[0])) return &lookup;
    return &other;
  }

  Step<product_workspace, multiply> product;
  Step<attention_workspace, attend> attention;
  Step<no_workspace, look_up> lookup;
  Step<no_workspace, compute_on_copies> other;
};

link_map* library_with(void* address) {
  Dl_info info{};
  void* library = nullptr;
  return dladdr1(address, &info, &library, RTLD_DL_LINKMAP) != 0 ? static_cast<link_map*>(library) : nullptr;
}

// If the program has no ggml of the name that this library links to, loading this one has brought in a
// second.
bool is_the_programs_ggml() {
  const link_map* registry = library_with(reinterpret_cast<void*>(&ggml_backend_reg_by_name));
  const link_map* earlier = library_with(reinterpret_cast<void*>(&take_over));
  while (earlier != nullptr && earlier != registry) earlier = earlier->l_prev;
  return earlier != nullptr;
}

std::string why_not_this_ggml() {
  const std::string advice = ". Build it for your llama.cpp with tools/llama-setup MODEL --llama-src DIR";
  if (!is_the_programs_ggml())
    return "the program does not use the shared libraries of " + std::string(built_for) + advice;
  if (identity() != built_for)
    return "it was built for " + std::string(built_for) + ", but this is " + identity() + advice;
  if (cpu_registry() == nullptr) return "ggml's CPU back end has not been loaded";
  if (cpu_registry()->api_version != GGML_BACKEND_API_VERSION) {
    return "it was built for version " + std::to_string(GGML_BACKEND_API_VERSION) +
           " of ggml's back-end interface, but this is version " +
           std::to_string(cpu_registry()->api_version) + advice;
  }
  return {};
}

}  // namespace

std::string take_over() {
  if (std::string why = why_not_this_ggml(); !why.empty()) return why;
  ggml_backend_reg_t registry = cpu_registry();
  const link_map* file = library_with(reinterpret_cast<void*>(registry->iface.get_name));
  void* library = file != nullptr ? dlopen(file->l_name, RTLD_NOW | RTLD_NOLOAD) : nullptr;
  const auto find = [&](const char* name) { return library != nullptr ? dlsym(library, name) : nullptr; };
  using List = std::vector<ggml_backend_buffer_type_t>& (*)();
  auto list = reinterpret_cast<List>(find("_Z39ggml_backend_cpu_get_extra_buffer_typesv"));
  barrier = reinterpret_cast<decltype(barrier)>(find("ggml_barrier"));
  const auto offered = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(registry, "ggml_backend_dev_get_extra_bufts"));
  if (list == nullptr || barrier == nullptr || offered == nullptr)
    return "ggml's CPU library does not export its list of extra buffer types";

  // The list that programs see is copied at the first call. It must not hold kiln's type, which its own
  // device offers.
  offered(ggml_backend_reg_dev_get(registry, 0));
  buffer_type()->context = static_cast<::ggml::cpu::extra_buffer_type*>(new Takeover);
  list().push_back(buffer_type());
  return {};
}

ggml_backend_t make_cpu_backend() {
  return ggml_backend_dev_init(ggml_backend_reg_dev_get(cpu_registry(), 0), nullptr);
}

void set_cpu_threads(ggml_backend_t backend, int threads) {
  reinterpret_cast<ggml_backend_set_n_threads_t>(
      ggml_backend_reg_get_proc_address(cpu_registry(), "ggml_backend_set_n_threads"))(backend, threads);
}

}  // namespace kiln::ggml
