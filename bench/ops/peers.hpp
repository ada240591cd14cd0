// oneDNN and OpenBLAS, with as little as possible between the benchmark and their kernels.
#pragma once

#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <string>
#include <vector>

#include "bench/ops/case.hpp"

namespace kiln::bench::ops {

// Their versions and the kernels that they chose. Throws if those are not the best for this processor.
std::string describe_peers();
void set_peer_threads(int threads);

std::string openblas_name();

// y[m, n] = alpha x W + beta y. x is [m, k] or its transpose; W is [n, k], or with `weights_transposed` [k,
// n].
struct Gemm {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool x_transposed = false;
  bool weights_transposed = false;
  float alpha = 1;
  float beta = 0;

  void by_openblas(const float* x, const float* weights, float* y) const;
  void by_onednn(const float* x, const float* weights, float* y) const;
};

namespace onednn {

using Tag = dnnl::memory::format_tag;

const dnnl::engine& engine();
dnnl::memory::desc f32(const dnnl::memory::dims& sizes, Tag order);
dnnl::memory::desc f32(const dnnl::memory::dims& sizes, const dnnl::memory::dims& strides);

// The floats must outlive it.
dnnl::memory view(const dnnl::memory::desc& layout, const float* data);
// A copy in another layout, such as the one that a primitive prefers.
dnnl::memory reordered(dnnl::memory from, const dnnl::memory::desc& layout);
std::vector<float> values_of(const dnnl::memory& memory, const dnnl::memory::desc& plain);

// With these a Step brings its own scratch memory, so it allocates nothing and runs on any thread.
dnnl::primitive_attr attributes();

// A primitive, bound to its arguments.
class Step {
 public:
  Step(const dnnl::primitive_desc_base& description, std::map<int, dnnl::memory> arguments);

  void operator()() const;
  // "oneDNN brg_matmul:avx512_core"
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
  dnnl::primitive primitive_;
  dnnl::stream stream_;
  std::map<int, dnnl::memory> arguments_;
  std::vector<dnnl_exec_arg_t> handles_;
};

}  // namespace onednn
}  // namespace kiln::bench::ops
