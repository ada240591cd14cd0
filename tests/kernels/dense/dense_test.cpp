// The CPU kernels of dense matmul, convolution and prefill_attention. KILN_LONG_TESTS=1 samples their spaces.
#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "jit/measure/compare.hpp"
#include "kiln/operations/convolution_signature.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/harsh.hpp"

namespace kiln::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;

Fields with(Fields fields, const Fields& more) {
  fields.insert(fields.end(), more.begin(), more.end());
  return fields;
}

Request product(const char* quant, const char* kernel, int m, int n, int k, const Fields& more = {}) {
  return {"matmul", quant, with({{"m", m}, {"n", n}, {"k", k}}, more), {kernel}};
}

// Batch, channels, height, width, filters, and the filter's height and width.
Request layer(const char* quant, const char* kernel, const std::array<int, 7>& sizes,
              const Fields& more = {}) {
  return {"convolution",
          quant,
          with({{"batch", sizes[0]},
                {"channels", sizes[1]},
                {"height", sizes[2]},
                {"width", sizes[3]},
                {"filters", sizes[4]},
                {"filter_height", sizes[5]},
                {"filter_width", sizes[6]}},
               more),
          {kernel}};
}

Request prompt(const char* quant, int tokens, int heads, int size, const Fields& more = {}) {
  return {"prefill_attention", quant,
          with({{"tokens", tokens}, {"heads", heads}, {"head_size", size}}, more)};
}

Tuner harsh_tuner() {
  return Tuner(
      {.device = "cpu", .cache = "", .trials = 1, .threads = 5, .executor = std::make_shared<Backwards>()});
}

std::vector<Request> edge_cases() {
  const Field nchw = {"data_format", "nchw"};
  const Field bias = {"bias", 1};
  const Fields uneven = {{"stride", 2},   {"padding", 3},   {"dilation", 2},
                         {"stride_w", 3}, {"padding_w", 1}, bias};
  return {
      product("f32", "packed_gemm", 1, 1, 1, {{"batch", 2}}),
      product("f32", "packed_gemm", 37, 331, 1031, {bias, {"residual", 1}}),
      product("bf16", "packed_gemm", 601, 19, 523,
              {{"x_transposed", 1}, {"x_type", "bf16"}, {"y_type", "bf16"}, {"residual", 1}}),
      product("f16", "direct_gemm", 13, 83, 29, {{"weights_transposed", 1}, {"x_type", "f16"}, {"batch", 3}}),
      product("f32", "direct_gemm", 17, 101, 67, {{"layout", "rows16"}}),
      product("f32", "packed_gemm", 5, 7, 0, {bias}),
      product("f16", "packed_gemm", 5, 0, 3),
      layer("f32", "direct_gemm", {3, 15, 17, 23, 21, 3, 5}, with(uneven, {{"groups", 3}})),
      layer("f16", "packed_gemm", {3, 15, 17, 23, 21, 3, 5}, with(uneven, {{"groups", 3}, nchw})),
      layer("f16", "packed_gemm", {1, 67, 9, 11, 37, 3, 3}, {{"padding", 1}}),
      layer("f32", "packed_gemm", {2, 7, 13, 11, 5, 1, 1}, {{"stride", 2}}),
      layer("f32", "packed_gemm", {2, 7, 13, 11, 5, 1, 1}, {nchw, bias}),
      layer("f32", "packed_gemm", {1, 0, 3, 3, 5, 2, 2}, {bias}),
      layer("f32", "winograd", {2, 83, 11, 7, 71, 3, 3}, {{"padding", 2}, {"padding_w", 0}, bias}),
      layer("f32", "winograd", {1, 1, 1, 1, 1, 3, 3}, {{"padding", 1}}),
      layer("f16", "depthwise", {2, 71, 13, 29, 71, 3, 3}, with(uneven, {{"groups", 71}})),
      layer("f32", "depthwise", {2, 3, 13, 59, 6, 5, 3}, with(uneven, {{"groups", 3}, nchw})),
      prompt("f32", 1, 1, 1),
      prompt("f16", 211, 14, 80, {{"kv_heads", 2}, {"batch", 3}}),
      prompt("f32", 307, 2, 37, {{"causal", 0}}),
      prompt("f32", 5, 0, 8),
  };
}

class EdgeCase : public testing::TestWithParam<std::size_t> {};

// Preparing has checked every case of the workload. The first then runs again with each array at a page's
// end, where it is aligned to no more than an element.
TEST_P(EdgeCase, MatchesTheReferenceAndStaysInsideItsArrays) {
  const Task task = make_task(edge_cases().at(GetParam()));
  Tuner tuner = harsh_tuner();
  const AnyPrepared prepared = tuner.prepare(task);
  ASSERT_EQ(prepared.results().front().trials, 1) << "the default variant failed, and others were tried";
  if (std::getenv("KILN_LONG_TESTS") != nullptr) {
    const Verification found = tuner.verify(task, 12);
    for (const Failure& failure : found.failures)
      ADD_FAILURE() << to_string(failure.params) << ": " << failure.why;
  }

  Workload workload = task.workload(task.extent.max, 7);
  Case& first = workload.cases.front();
  std::deque<AtAnEdge> held;
  const auto place = [&](const Array& array) {
    auto* data = static_cast<std::byte*>(held.emplace_back(array.bytes).data());
    for (std::size_t i = 0; i < array.bytes; ++i)
      data[i] = array.pattern.empty() ? std::byte{0xFF} : array.pattern[i % array.pattern.size()];
    std::memcpy(&first.call[array.pointer_offset], static_cast<const void*>(&data), sizeof data);
    return std::span(data, array.bytes);
  };
  for (const Array& array : workload.weights) place(array);
  for (const Array& array : first.inputs) place(array);
  const std::span<std::byte> output = place(first.outputs.front().array);
  const Bytes before(output.begin(), output.end());
  prepared.launch(*reinterpret_cast<Workspace*>(first.call.data()), first.extent, nullptr);
  EXPECT_LT(detail::compare(first.outputs.front(), before, output, Precision::exact), 1e-5);
}

INSTANTIATE_TEST_SUITE_P(Dense, EdgeCase, testing::Range<std::size_t>(0, edge_cases().size()));

// The next three pin the meaning of each operand's axes, which kernels and references share.
TEST(DenseMatMul, MultipliesEachMatrixOfABatchAsItIsStored) {
  const Fields form = {{"batch", 2}, {"x_transposed", 1}, {"weights_transposed", 1}};
  const Prepared<MatMulSignature> matmul(
      harsh_tuner().prepare(make_task(product("f32", "direct_gemm", 2, 2, 2, form))),
      {.m = 2, .n = 2, .k = 2, .batch = 2, .x_transposed = true, .weights_transposed = true});
  const std::vector<float> x = {1, 2, 3, 4, 1, 0, 0, 1};
  const std::vector<float> weights = {1, 10, 100, 1000, 5, 6, 7, 8};
  std::vector<float> y(8);
  matmul({.m = 2, .weights = weights.data(), .x = x.data(), .y = y.data()});
  EXPECT_THAT(y, ElementsAre(301, 3010, 402, 4020, 5, 6, 7, 8));
  EXPECT_THAT(
      [&] { matmul({.m = 2, .weights = weights.data(), .x = x.data(), .y = y.data(), .x_stride = 1}); },
      Refuses(ErrorKind::invalid_input, "x_stride is less than m"));
}

TEST(Convolution, SlidesUnflippedFiltersOverABorderOfZeros) {
  const Prepared<ConvolutionSignature> convolve(
      harsh_tuner().prepare(
          make_task(layer("f32", "packed_gemm", {1, 2, 1, 2, 1, 1, 2}, {{"padding_w", 1}}))),
      {.channels = 2, .height = 1, .width = 2, .filters = 1, .filter_width = 2, .padding_w = 1});
  const std::vector<float> x = {1, 2, 3, 4};
  const std::vector<float> weights = {1, 10, 100, 1000};
  std::vector<float> y(3);
  convolve({.weights = weights.data(), .x = x.data(), .y = y.data()});
  EXPECT_THAT(y, ElementsAre(2100, 4321, 43));
}

TEST(PrefillAttention, SeesOnlyEarlierTokensOfThePromptsLength) {
  const Prepared<PrefillAttentionSignature> attend(harsh_tuner().prepare(make_task(prompt("f32", 3, 1, 1))),
                                                   {.tokens = 3, .heads = 1, .head_size = 1});
  const float nan = std::nanf("");
  const std::vector<float> q = {1, 1, nan};
  const std::vector<float> k = {0, std::log(3.0F), nan};
  const std::vector<float> v = {4, 8, nan};
  const std::int32_t length = 2;
  std::vector<float> out(3, nan);
  attend({.tokens = 3, .q = q.data(), .k = k.data(), .v = v.data(), .out = out.data(), .lengths = &length});
  EXPECT_THAT(out, ElementsAre(4, FloatNear(7, 1e-5F), 0));
}

TEST(DenseShapes, ImpossibleOnesAreRefusedByName) {
  constexpr int huge = 1 << 24;
  const std::vector<std::pair<Request, const char*>> refused = {
      {product("f32", "packed_gemm", 1, -1, 1), "n=-1"},
      {product("f32", "packed_gemm", 1, 1, 1, {{"batch", -2}}), "batch=-2"},
      {product("f32", "packed_gemm", huge, 1, huge, {{"batch", huge}}), "x is too large"},
      {product("q8_0", "int8_tile", 1, 1, 32, {{"batch", 2}}), "needs F32, F16 or BF16"},
      {product("f32", "packed_gemm", 1, 1, 1, {{"x_transposed", 1}, {"layout", "rows16"}}), "layout=gguf"},
      {layer("f32", "packed_gemm", {1, 6, 5, 5, 4, 1, 1}, {{"groups", 3}}),
       "filters=4 is no multiple of groups=3"},
      {layer("f32", "packed_gemm", {1, 1, 5, 4, 1, 3, 3}, {{"dilation", 2}}), "the padded width is only 4"},
      {layer("f32", "packed_gemm", {1, 1, 5, 5, 1, 1, 1}, {{"stride", 0}}), "stride=0"},
      {layer("f32", "packed_gemm", {huge, huge, huge, huge, 1, 1, 1}), "x is too large"},
      {prompt("f32", -1, 1, 1), "tokens=-1"},
      {prompt("f32", 1, 7, 1, {{"kv_heads", 2}}), "heads=7 is no multiple of kv_heads=2"},
      {prompt("f32", huge, huge, 64), "q is too large"},
  };
  for (const auto& each : refused)
    EXPECT_THAT([&] { make_task(each.first); }, Refuses(ErrorKind::invalid_input, each.second));
}

TEST(PrefillAttention, NeedsNoMoreWorkspaceForALongerPrompt) {
  const auto workspace = [](int tokens) {
    return make_task(prompt("f32", tokens, 8, 64))
        .families.back()
        .workspace(tokens, {.vector_bytes = 32, .vector_registers = 16});
  };
  EXPECT_GT(workspace(64), 0U);
  EXPECT_EQ(workspace(1 << 20), workspace(64));
}

}  // namespace
}  // namespace kiln::test
