// The kernels of the dense operations with dynamic shapes, on arrays of exactly their size.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <utility>

#include "jit/device/emulator/emulator.hpp"
#include "jit/measure/compare.hpp"
#include "kiln/operations/convolution.hpp"
#include "kiln/operations/matmul.hpp"
#include "kiln/operations/prefill_attention.hpp"
#include "kiln/quants.hpp"
#include "kiln/variant.hpp"

namespace kiln::gpu {
namespace {

template <class V>
void emulate(typename V::Code::Call call, detail::ThreadOrder order = detail::ThreadOrder::shuffled) {
  using Kernel = typename V::Kernel;
  const DeviceLimits limits = detail::emulator_limits();
  const typename Kernel::Site site{call.problem, Kernel::Signature::extent_of(call.args), limits};
  Bytes workspace(Kernel::template workspace<typename V::Quant>(site), std::byte{0xFF});
  call.workspace = {workspace.data(), workspace.size()};
  const Plan plan = Kernel::template plan<typename V::Quant>(V::tuning, site);
  ASSERT_EQ(plan.count, V::Code::stages);
  [&]<int... Stages>(std::integer_sequence<int, Stages...>) {
    for (int index = 0; const EmulatedStage& entry : {emulated_stage<typename V::Code, Stages>()...})
      detail::EmulatedKernel(entry).run(plan.stages.at(index++), &call, limits, order);
  }(std::make_integer_sequence<int, V::Code::stages>{});
}

template <template <class> class Op, class V>
void expect_reference(const typename V::Problem& problem) {
  const Workload workload =
      Op<typename V::Quant>::workload(problem, V::Kernel::Signature::extent.of(problem).max, 1);
  for (const Case& each : workload.cases) {
    typename V::Code::Call call;
    std::memcpy(static_cast<void*>(&call), each.call.data(), sizeof call);
    std::deque<Bytes> arrays;
    const auto place = [&](const Array& array) {
      Bytes& memory = arrays.emplace_back(array.misalignment + array.bytes, std::byte{0xFF});
      std::byte* data = memory.data() + array.misalignment;
      for (std::size_t i = 0; i < array.bytes && !array.pattern.empty(); ++i)
        data[i] = array.pattern[i % array.pattern.size()];
      std::memcpy(reinterpret_cast<std::byte*>(&call) + array.pointer_offset, static_cast<void*>(&data),
                  sizeof data);
      return std::span(data, array.bytes);
    };
    for (const Array& array : workload.weights) place(array);
    for (const Array& array : each.inputs) place(array);
    const std::span<std::byte> output = place(each.outputs.at(0).array);
    const Bytes before(output.begin(), output.end());
    emulate<V>(call);
    EXPECT_NO_THROW(detail::compare(each.outputs.at(0), before, output, V::Kernel::precision))
        << V::Kernel::name << ", " << each.name;
  }
}

using SimtProduct = Variant<Gemm, F32, gemm::Tuning{2, 1, 16, 64, 8, 3, true}>;
using TensorProducts = Variant<SplitTensorGemm, F16, gemm::Tuning{1, 2, 32, 16, 32, 2, true, 2}>;

TEST(GpuDense, MatMulInEveryForm) {
  for (const int form : {0, 1, 2, 3}) {
    SCOPED_TRACE(form);
    MatMulProblem problem{.m = 40,
                          .n = 40,
                          .k = 72,
                          .bias = form == 1,
                          .residual = form == 2,
                          .batch = 1 + form / 3,
                          .x_transposed = form % 2 == 1,
                          .weights_transposed = form >= 2};
    expect_reference<MatMul, SimtProduct>(problem);
    problem.x_type = problem.y_type = form == 0 || form == 3 ? Element::f16 : Element::f32;
    expect_reference<MatMul, TensorProducts>(problem);
  }
  for (const i64 k : {0, 1, 37}) {
    const MatMulProblem problem{.m = 3, .n = 5, .k = k, .bias = true, .x_transposed = k == 1};
    expect_reference<MatMul, SimtProduct>(problem);
    expect_reference<MatMul, TensorProducts>(problem);
  }
}

TEST(GpuDense, RowsMayLieBeyond32Bits) {
  constexpr i64 stride = (i64{1} << 31) + 8;
  constexpr std::size_t bytes = 4 * (2 * stride + 16);
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "no room in the address space";
  auto* x = static_cast<float*>(memory);
  const std::vector<float> weights(32, 2);
  for (const i64 row : {0, 1, 2}) x[row * stride + 7] = static_cast<float>(row + 1);
  emulate<SimtProduct>({{}, {3, weights.data(), x, x + 8, stride, stride}, {.n = 4, .k = 8}});
  for (const i64 row : {0, 1, 2}) EXPECT_EQ(x[row * stride + 11], 2 * (row + 1));
  munmap(memory, bytes);
}

TEST(GpuDense, ConvolutionInBothFormats) {
  for (const ImageLayout format : {ImageLayout::nhwc, ImageLayout::nchw}) {
    const ConvolutionProblem dense{.batch = 2,
                                   .channels = 16,
                                   .height = 5,
                                   .width = 7,
                                   .filters = 16,
                                   .filter_height = 3,
                                   .filter_width = 2,
                                   .stride = 2,
                                   .padding = 2,
                                   .dilation = 2,
                                   .groups = 2,
                                   .stride_w = 1,
                                   .data_format = format,
                                   .bias = true};
    ConvolutionProblem depthwise = dense;
    depthwise.channels = depthwise.filters = depthwise.groups = 6;
    for (const ConvolutionProblem& problem : {dense, depthwise}) {
      expect_reference<Convolution, Variant<TensorGemmConvolution, F16, gemm::Tuning{1, 1, 16, 16, 16}>>(
          problem);
      expect_reference<Convolution, Variant<DirectConvolution, F32, DirectTuning{2, 4, 2, 2}>>(problem);
    }
  }
}

TEST(GpuDense, PrefillAttention) {
  for (const PrefillAttentionProblem& problem :
       {PrefillAttentionProblem{.tokens = 35, .heads = 3, .head_size = 24, .kv_heads = 1},
        PrefillAttentionProblem{.tokens = 17, .heads = 1, .head_size = 3, .batch = 2, .causal = false}}) {
    expect_reference<PrefillAttention, Variant<TensorFlash, F16, prompt::Tuning{4, 2, 16, 16}>>(problem);
    expect_reference<PrefillAttention, Variant<Flash, F32, prompt::Tuning{2, 1, 16, 8}>>(problem);
  }
}

}  // namespace
}  // namespace kiln::gpu
