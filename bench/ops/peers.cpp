#include "bench/ops/peers.hpp"

#include <cblas.h>
#include <fmt/core.h>
#include <omp.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <set>

#include "kiln/error.hpp"

namespace kiln::bench::ops {
namespace {

// Both libraries choose by the processor's model and obey environment variables, so either may fall short.
void check_kernels([[maybe_unused]] const std::string& core, [[maybe_unused]] const std::string& isa) {
#if defined(__x86_64__)
  std::set<std::string> cores = {"SkylakeX", "Cooperlake", "SapphireRapids"};
  const bool has_avx512 = __builtin_cpu_supports("avx512vl");
  if (!has_avx512) cores.insert({"Haswell", "Zen"});
  if (!__builtin_cpu_supports("avx2")) return;
  if (!cores.contains(core)) {
    throw Error(ErrorKind::unavailable, fmt::format("OpenBLAS chose its kernels for {}, which are not this "
                                                    "processor's best; set OPENBLAS_CORETYPE={}",
                                                    core, has_avx512 ? "SkylakeX" : "Haswell"));
  }
  if (isa.find(has_avx512 ? "avx512" : "avx2") == std::string::npos &&
      isa.find("avx10") == std::string::npos) {
    throw Error(ErrorKind::unavailable, fmt::format("oneDNN is held to {}; unset ONEDNN_MAX_CPU_ISA", isa));
  }
#endif
}

}  // namespace

std::string describe_peers() {
  const std::string isa = dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
  check_kernels(openblas_get_corename(), isa);
  if (openblas_get_parallel() != OPENBLAS_OPENMP)
    throw Error(ErrorKind::unavailable,
                "this OpenBLAS has threads of its own, which would compete with the others'");
  const dnnl_version_t* version = dnnl_version();
  return fmt::format("oneDNN {}.{}.{} ({}); {}", version->major, version->minor, version->patch, isa,
                     openblas_get_config());
}

// OpenBLAS follows OpenMP's count. Given one of its own, it would wait for those threads in a nested call
// too.
void set_peer_threads(int threads) { omp_set_num_threads(threads); }

std::string openblas_name() { return fmt::format("OpenBLAS {}", openblas_get_corename()); }

void Gemm::by_openblas(const float* x, const float* weights, float* y) const {
  const auto size = [](std::int64_t value) { return static_cast<blasint>(value); };
  cblas_sgemm(CblasRowMajor, x_transposed ? CblasTrans : CblasNoTrans,
              weights_transposed ? CblasNoTrans : CblasTrans, size(m), size(n), size(k), alpha, x,
              size(x_transposed ? m : k), weights, size(weights_transposed ? n : k), beta, y, size(n));
}

void Gemm::by_onednn(const float* x, const float* weights, float* y) const {
  dnnl_sgemm(x_transposed ? 'T' : 'N', weights_transposed ? 'N' : 'T', m, n, k, alpha, x,
             x_transposed ? m : k, weights, weights_transposed ? n : k, beta, y, n);
}

namespace onednn {

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory::desc f32(const dnnl::memory::dims& sizes, Tag order) {
  return {sizes, dnnl::memory::data_type::f32, order};
}

dnnl::memory::desc f32(const dnnl::memory::dims& sizes, const dnnl::memory::dims& strides) {
  return {sizes, dnnl::memory::data_type::f32, strides};
}

dnnl::memory view(const dnnl::memory::desc& layout, const float* data) {
  return {layout, engine(), const_cast<float*>(data)};
}

dnnl::memory reordered(dnnl::memory from, const dnnl::memory::desc& layout) {
  dnnl::memory to(layout, engine());
  dnnl::stream stream(engine());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  return to;
}

std::vector<float> values_of(const dnnl::memory& memory, const dnnl::memory::desc& plain) {
  const dnnl::memory copy = reordered(memory, plain);
  const auto* first = static_cast<const float*>(copy.get_data_handle());
  const std::size_t count = plain.get_size() / sizeof(float);
  return {first, first + count};
}

dnnl::primitive_attr attributes() {
  dnnl::primitive_attr own_scratch;
  own_scratch.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return own_scratch;
}

Step::Step(const dnnl::primitive_desc_base& description, std::map<int, dnnl::memory> arguments)
    : name_(fmt::format("oneDNN {}", description.impl_info_str())),
      primitive_(description.get()),
      stream_(engine()),
      arguments_(std::move(arguments)) {
  if (description.scratchpad_desc().get_size() != 0)
    arguments_.try_emplace(DNNL_ARG_SCRATCHPAD, description.scratchpad_desc(), engine());
  for (const auto& [role, memory] : arguments_) handles_.push_back({role, memory.get()});
}

// On OpenMP's threads it has finished when it returns.
void Step::operator()() const {
  if (dnnl_primitive_execute(primitive_.get(), stream_.get(), static_cast<int>(handles_.size()),
                             handles_.data()) != dnnl_success)
    throw Error(ErrorKind::failed, name_ + " failed");
}

}  // namespace onednn
}  // namespace kiln::bench::ops
