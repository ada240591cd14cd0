// The memory-bound operations, beside oneDNN's primitives and whatever OpenBLAS has for the same job.
#include <cblas.h>
#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "bench/ops/peers.hpp"
#include "kiln/operations/elementwise_signature.hpp"
#include "kiln/operations/layernorm_signature.hpp"
#include "kiln/operations/reduction_signature.hpp"
#include "kiln/operations/softmax_signature.hpp"
#include "kiln/operations/transpose_signature.hpp"
#include "kiln/request.hpp"

namespace kiln::bench::ops {
namespace {

using Sizes = dnnl::memory::dims;
using Arguments = std::map<int, dnnl::memory>;
constexpr auto inference = dnnl::prop_kind::forward_inference;

// Less than this may stay in a cache from launch to launch, and then memory sets no limit.
constexpr double uncached_bytes = 64 << 20;

std::int64_t count_of(const Sizes& sizes) {
  std::int64_t count = 1;
  for (const std::int64_t size : sizes) count *= size;
  return count;
}

// A tensor whose axes lie in memory in this order, outermost first.
dnnl::memory::desc laid_out(const Sizes& sizes, std::string_view order = "mnkl") {
  Sizes strides(sizes.size());
  std::int64_t stride = 1;
  for (auto letter = order.rbegin(); letter != order.rend(); ++letter) {
    const std::size_t axis = std::string_view("mnkl").find(*letter);
    if (axis >= sizes.size()) continue;
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  return onednn::f32(sizes, strides);
}

// One problem: kiln's side of it, and the peers that join.
class Contest {
 public:
  Contest(const char* op, const Sizes& sizes, const Fields& settings, std::int64_t outputs)
      : request_{op, "f32"},
        outputs_(outputs),
        x_(Floats::random(count_of(sizes), 1, 2)),
        layout_(laid_out(sizes)) {
    for (const std::int64_t size : sizes)
      request_.fields.push_back({std::string(1, "mnkl"[request_.fields.size()]), size});
    request_.fields.insert(request_.fields.end(), settings.begin(), settings.end());
  }

  [[nodiscard]] const Floats& x() const { return x_; }
  [[nodiscard]] const dnnl::memory::desc& layout() const { return layout_; }

  // `args` lacks only y. `others` are the floats that it points to besides x.
  template <class Signature>
  void enter_kiln(Tuner& tuner, typename Signature::Args args, const std::vector<Floats>& others = {},
                  bool gives_indices = false) {
    const Task task = make_task(request_);
    typename Signature::Problem problem;
    std::memcpy(&problem, task.problem.data(), sizeof problem);
    const Prepared<Signature> prepared(tuner.prepare(task), problem);
    const Floats y(gives_indices ? 2 * outputs_ : outputs_);
    args.m = task.extent.max;
    args.y = y.data();
    lineup_.ours = {winner_of(prepared), [prepared, args, x = x_, others] { prepared(args); },
                    [y, gives_indices, count = outputs_] {
                      const auto* indices = reinterpret_cast<const std::int64_t*>(y.data());
                      return gives_indices ? std::vector<float>(indices, indices + count) : y.values();
                    }};
    const double bytes = task.cost(args.m).bytes;
    lineup_.bytes = bytes >= uncached_bytes ? bytes : 0;
  }

  void enter_onednn(const dnnl::primitive_desc_base& description, Arguments arguments = {}) {
    const Floats y(outputs_);
    arguments[DNNL_ARG_SRC] = onednn::view(layout_, x_.data());
    arguments[DNNL_ARG_DST] = onednn::view(description.dst_desc(0), y.data());
    const onednn::Step step(description, arguments);
    lineup_.peers.push_back({step.name(), step, [y] { return y.values(); }});
  }

  // `compute` takes x and y.
  void enter_openblas(const char* routine, const std::function<void(const float*, float*)>& compute) {
    const Floats y(outputs_);
    lineup_.peers.push_back({openblas_name() + " " + routine,
                             [compute, x = x_, y] { compute(x.data(), y.data()); },
                             [y] { return y.values(); }});
  }

  [[nodiscard]] const Lineup& lineup() const { return lineup_; }

 private:
  Request request_;
  std::int64_t outputs_;
  Floats x_;
  dnnl::memory::desc layout_;
  Lineup lineup_;
};

// OpenBLAS has no threads in its routines for one vector, so this shares the rows among them.
void each_row(std::int64_t rows, const std::function<void(std::int64_t begin, std::int64_t end)>& work) {
  const int threads = static_cast<int>(std::min<std::int64_t>(omp_get_max_threads(), rows));
  if (threads == 1) {
    work(0, rows);
    return;
  }
#pragma omp parallel for schedule(static, 1)
  for (int thread = 0; thread < threads; ++thread)
    work(rows * thread / threads, rows * (thread + 1) / threads);
}

Case bulk_case(const char* op, const Sizes& sizes, const Fields& settings, std::int64_t outputs,
               const std::function<void(Contest&, Tuner&)>& fill) {
  std::string shape = to_string(settings);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    shape += fmt::format("{}{}={}", shape.empty() ? "" : " ", "mnkl"[axis], sizes[axis]);
  return {op, shape, [=](Tuner& tuner) {
            Contest contest(op, sizes, settings, outputs);
            fill(contest, tuner);
            return contest.lineup();
          }};
}

Case softmax_case(std::int64_t m, std::int64_t n) {
  return bulk_case("softmax", {m, n}, {}, m * n, [](Contest& c, Tuner& tuner) {
    c.enter_kiln<SoftmaxSignature>(tuner, {.x = c.x().data()});
    c.enter_onednn(dnnl::softmax_forward::primitive_desc(onednn::engine(), inference,
                                                         dnnl::algorithm::softmax_accurate, c.layout(),
                                                         c.layout(), 1, onednn::attributes()));
  });
}

Case layernorm_case(std::int64_t m, std::int64_t n) {
  return bulk_case("layernorm", {m, n}, {}, m * n, [n](Contest& c, Tuner& tuner) {
    const Floats gain = Floats::random(n, 2);
    const Floats bias = Floats::random(n, 3);
    c.enter_kiln<LayerNormSignature>(tuner, {.gain = gain.data(), .bias = bias.data(), .x = c.x().data()},
                                     {gain, bias});
    c.enter_onednn(dnnl::layer_normalization_forward::primitive_desc(
                       onednn::engine(), inference, c.layout(), c.layout(), LayerNormArgs{}.eps,
                       dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift,
                       onednn::attributes()),
                   {{DNNL_ARG_SCALE, onednn::view(laid_out({n}), gain.data())},
                    {DNNL_ARG_SHIFT, onednn::view(laid_out({n}), bias.data())}});
  });
}

Case unary_case(const char* function, dnnl::algorithm theirs, const Sizes& sizes) {
  return bulk_case(
      "elementwise", sizes, {{"function", function}}, count_of(sizes), [theirs](Contest& c, Tuner& tuner) {
        c.enter_kiln<ElementwiseSignature>(tuner, {.a = c.x().data()});
        const float alpha = theirs == dnnl::algorithm::eltwise_swish ? 1 : 0;
        c.enter_onednn(dnnl::eltwise_forward::primitive_desc(onednn::engine(), inference, theirs, c.layout(),
                                                             c.layout(), alpha, onednn::attributes()));
      });
}

Case binary_case(const char* function, dnnl::algorithm theirs, const Sizes& sizes,
                 const std::string& b_axes) {
  Sizes b_sizes = sizes;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (b_axes.find("mnkl"[axis]) == std::string::npos) b_sizes[axis] = 1;
  }
  const Fields settings = {{"function", function}, {"b_axes", b_axes}};
  return bulk_case("elementwise", sizes, settings, count_of(sizes), [=](Contest& c, Tuner& tuner) {
    const Floats b = Floats::random(count_of(b_sizes), 2);
    c.enter_kiln<ElementwiseSignature>(tuner, {.a = c.x().data(), .b = b.data()}, {b});
    c.enter_onednn(dnnl::binary::primitive_desc(onednn::engine(), theirs, c.layout(), laid_out(b_sizes),
                                                c.layout(), onednn::attributes()),
                   {{DNNL_ARG_SRC_1, onednn::view(laid_out(b_sizes), b.data())}});
  });
}

// As a product with ones. OpenBLAS's ssum is no peer: on AVX-512 its sums are wrong.
void enter_sums(Contest& c, int m, int n, int axis, float factor) {
  const Floats ones(axis == 0 ? m : n);
  std::ranges::fill(ones.span(), 1.0F);
  c.enter_openblas("sgemv", [=](const float* x, float* y) {
    cblas_sgemv(CblasRowMajor, axis == 0 ? CblasTrans : CblasNoTrans, m, n, factor, x, n, ones.data(), 1, 0,
                y, 1);
  });
}

Case reduction_case(const std::string& function, int axis, int m, int n) {
  const Sizes kept = axis == 0 ? Sizes{1, n} : Sizes{m, 1};
  return bulk_case(
      "reduction", {m, n}, {{"function", function}, {"axis", axis}}, count_of(kept),
      [=](Contest& c, Tuner& tuner) {
        c.enter_kiln<ReductionSignature>(tuner, {.x = c.x().data()});
        const dnnl::reduction::primitive_desc theirs(onednn::engine(),
                                                     function == "max"   ? dnnl::algorithm::reduction_max
                                                     : function == "sum" ? dnnl::algorithm::reduction_sum
                                                                         : dnnl::algorithm::reduction_mean,
                                                     c.layout(), laid_out(kept), 0, 0, onednn::attributes());
        // Along an outer axis it has only its reference code, which is hundreds of times slower than
        // OpenBLAS.
        if (axis == 1 || function == "max") c.enter_onednn(theirs);
        if (function != "max")
          enter_sums(c, m, n, axis, function == "sum" ? 1 : 1.0F / static_cast<float>(axis == 0 ? m : n));
      });
}

// oneDNN has no argmax. OpenBLAS finds the largest magnitude, which is the same where no value is negative.
Case argmax_case(int m, int n) {
  return bulk_case("reduction", {m, n}, {{"function", "argmax"}, {"axis", 1}}, m,
                   [=](Contest& c, Tuner& tuner) {
                     for (float& value : c.x().span()) value = std::abs(value);
                     c.enter_kiln<ReductionSignature>(tuner, {.x = c.x().data()}, {}, true);
                     c.enter_openblas("isamax", [=](const float* x, float* y) {
                       each_row(m, [&](std::int64_t begin, std::int64_t end) {
                         for (std::int64_t i = begin; i < end; ++i)
                           y[i] = static_cast<float>(cblas_isamax(n, x + i * n, 1));
                       });
                     });
                   });
}

Case transpose_case(const Sizes& sizes, const std::string& order) {
  return bulk_case(
      "transpose", sizes, {{"permutation", order}}, count_of(sizes), [=](Contest& c, Tuner& tuner) {
        c.enter_kiln<TransposeSignature>(tuner, {.x = c.x().data()});
        c.enter_onednn(dnnl::reorder::primitive_desc(onednn::engine(), c.layout(), onednn::engine(),
                                                     laid_out(sizes, order), onednn::attributes()));
        if (sizes.size() != 2) return;
        c.enter_openblas("somatcopy", [m = static_cast<int>(sizes[0]), n = static_cast<int>(sizes[1])](
                                          const float* x, float* y) {
          each_row(m, [&](std::int64_t begin, std::int64_t end) {
            cblas_somatcopy(CblasRowMajor, CblasTrans, static_cast<int>(end - begin), n, 1, x + begin * n, n,
                            y + begin, m);
          });
        });
      });
}

}  // namespace

Cases bulk_cases() {
  using dnnl::algorithm;
  return {
      softmax_case(2364, 197),  // a vision transformer's attention
      softmax_case(65536, 10),
      softmax_case(128, 128256),  // a vocabulary, from memory
      softmax_case(1, 1'000'000),
      layernorm_case(128, 768),
      layernorm_case(16384, 64),  // heads of queries
      layernorm_case(4096, 4096),
      unary_case("gelu", algorithm::eltwise_gelu_erf, {128, 3072}),
      unary_case("silu", algorithm::eltwise_swish, {1024, 14336}),
      binary_case("add", algorithm::binary_add, {4096, 4096}, "mnkl"),
      binary_case("multiply", algorithm::binary_mul, {1, 256, 56, 56}, "n"),
      reduction_case("sum", 1, 4096, 4096),
      reduction_case("sum", 0, 4096, 4096),
      reduction_case("mean", 1, 16384, 49),  // ResNet-50's pooling, of eight images
      reduction_case("max", 1, 128, 1024),
      argmax_case(8, 128256),
      transpose_case({1000, 1000}, "nmkl"),
      transpose_case({4096, 4096}, "nmkl"),
      transpose_case({8, 512, 12, 64}, "mknl"),  // tokens and heads
      transpose_case({8, 64, 56, 56}, "mkln"),   // NCHW to NHWC
  };
}

}  // namespace kiln::bench::ops
