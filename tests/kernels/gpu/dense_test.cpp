// The GPU kernels of dense matmul, convolution and prefill_attention, as the JIT builds them.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "jit/search/space.hpp"
#include "jit/support/random.hpp"
#include "kiln/space.hpp"
#include "tests/kernels/gpu/tasks.hpp"

namespace kiln::test {
namespace {

Fields product(std::int64_t m, std::int64_t n, std::int64_t k, Fields more = {}) {
  more.insert(more.end(), {{"m", m}, {"n", n}, {"k", k}});
  return more;
}

Fields images(std::int64_t batch, std::int64_t channels, std::int64_t side, std::int64_t filters,
              std::int64_t taps, Fields more = {}) {
  more.insert(more.end(), {{"batch", batch},
                           {"channels", channels},
                           {"height", side},
                           {"width", side},
                           {"filters", filters},
                           {"filter_height", taps},
                           {"filter_width", taps},
                           {"padding", taps / 2}});
  return more;
}

Fields prompts(std::int64_t tokens, std::int64_t heads, std::int64_t head_size, Fields more = {}) {
  more.insert(more.end(), {{"tokens", tokens}, {"heads", heads}, {"head_size", head_size}});
  return more;
}

// Small problems get small tiles by default, so these name their variant.
void expect_variant_right(const Request& request, const Point& point) {
  Task task = make_task(request);
  task.families.at(0).start = [=](std::int64_t /*extent*/, const DeviceLimits& /*limits*/) { return point; };
  task.families.at(0).fits = [=](const Point& other, std::int64_t /*extent*/,
                                 const DeviceLimits& /*limits*/) { return other == point; };
  expect_right(task, 1, "emulator:reverse");
}

TEST(GpuDenseVerify, MatMul) {
  expect_variant_right({"matmul",
                        "bf16",
                        product(72, 136, 104, {{"x_transposed", 1}, {"weights_transposed", 1}}),
                        {"tensor_gemm"}},
                       {2, 2, 64, 64, 32, 3, 1, 1});
  expect_variant_right({"matmul",
                        "f16",
                        product(19, 37, 101, {{"x_type", "f16"}, {"weights_transposed", 1}}),
                        {"tensor_gemm"}},
                       {1, 1, 32, 64, 64, 2, 0, 1});
  expect_variant_right({"matmul", "f16", product(67, 131, 101, {{"batch", 2}, {"bias", 1}}), {"split_gemm"}},
                       {2, 2, 32, 64, 16, 4, 0, 4});
}

TEST(GpuDenseVerify, Convolution) {
  expect_variant_right({"convolution", "f32", images(3, 12, 6, 37, 1, {{"data_format", "nchw"}}), {"gemm"}},
                       {1, 2, 64, 32, 8, 3, 0, 1});
  expect_variant_right(
      {"convolution", "f16", images(2, 5, 11, 19, 3, {{"stride", 2}, {"bias", 1}}), {"split_tensor_gemm"}},
      {2, 1, 32, 32, 16, 2, 1, 2});
  expect_variant_right(
      {"convolution", "f16", images(2, 16, 11, 16, 3, {{"groups", 16}, {"stride", 2}}), {"direct"}},
      {2, 8, 2, 4});
}

TEST(GpuDenseVerify, PrefillAttention) {
  expect_variant_right({"prefill_attention", "f16", prompts(70, 2, 80), {"tensor_flash"}}, {2, 1, 32, 48});
  expect_right(make_task({"prefill_attention", "f16", prompts(19, 1, 500), {"flash"}}), 1);
}

std::string default_family(const Request& request, const std::string& arch = "sm_80") {
  const Task task = make_task(request);
  return task.families
      .at(detail::Space(task.families, task.extent.max, limits_of_arch(arch)).defaults().at(0).family)
      .name;
}

TEST(GpuDenseSpace, TheDefaultFamilyFollowsTheShape) {
  EXPECT_EQ(default_family({"matmul", "f32", product(4096, 4096, 4096)}), "gemm");
  EXPECT_EQ(default_family({"matmul", "f32", product(128, 128, 16384)}), "split_gemm");
  EXPECT_EQ(default_family({"matmul", "bf16", product(4096, 4096, 4096)}), "tensor_gemm");
  EXPECT_EQ(default_family({"matmul", "bf16", product(4096, 4096, 4096)}, "sm_75"), "gemm");
  EXPECT_EQ(default_family({"matmul", "f16", product(4096, 4096, 4096, {{"precision", "exact"}})}), "gemm");
  EXPECT_EQ(default_family({"convolution", "f16", images(32, 128, 28, 128, 3)}), "tensor_gemm");
  EXPECT_EQ(default_family({"convolution", "f32", images(1, 512, 7, 512, 3)}), "split_gemm");
  EXPECT_EQ(default_family({"convolution", "f16", images(32, 144, 56, 144, 3, {{"groups", 144}})}), "direct");
  EXPECT_EQ(default_family({"prefill_attention", "f16", prompts(2048, 32, 128)}), "tensor_flash");
  EXPECT_EQ(default_family({"prefill_attention", "f32", prompts(2048, 32, 128)}), "flash");
}

// Deterministic mode needs one that is row-invariant.
void expect_launchable_default(const Request& request) {
  SCOPED_TRACE(request.op + " " + request.quant + " " + to_string(request.fields));
  const Task task = make_task(request);
  for (const char* arch : {"sm_75", "sm_90"}) {
    const detail::Space space(task.families, task.extent.max, limits_of_arch(arch));
    bool has_invariant = false;
    for (const detail::Candidate& candidate : space.defaults()) {
      const Family& family = task.families[candidate.family];
      has_invariant = has_invariant || family.row_invariant;
      EXPECT_EQ(candidate.point, family.start(task.extent.max, limits_of_arch(arch))) << family.name;
      for (const Stage& stage : space.plan(candidate)) {
        EXPECT_LT(stage.grid.x, 1U << 31);
        EXPECT_LE(std::max(stage.grid.y, stage.grid.z), 65535);
      }
    }
    EXPECT_TRUE(has_invariant);
  }
}

TEST(GpuDenseSpace, EveryProblemHasADefaultThatCanBeLaunched) {
  for (const char* type : {"f32", "f16"}) {
    for (const Fields& fields :
         {product(1, 1, 1, {{"batch", 100000}}), product(5, 0, 3), product(5, 3, 0),
          product(1, 1, 1, {{"batch", 0}}), product(65536, 256000, 12288, {{"x_transposed", 1}})})
      expect_launchable_default({"matmul", type, fields});
    for (const Fields& fields :
         {images(100000, 1, 1, 1, 1), images(1, 0, 5, 3, 3), images(1, 3, 0, 3, 3), images(1, 3, 5, 0, 3),
          images(64, 100000, 32, 100000, 7, {{"groups", 100000}})})
      expect_launchable_default({"convolution", type, fields});
    for (const Fields& fields : {prompts(1, 1, 1), prompts(5, 0, 8), prompts(5, 2, 0),
                                 prompts(1 << 21, 2, 512), prompts(33, 7, 256, {{"kv_heads", 1}})})
      expect_launchable_default({"prefill_attention", type, fields});
  }
}

TEST(GpuDenseVerify, ManyShapesAndVariants) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  detail::Random random(1);
  const auto pick = [&]<class T>(std::initializer_list<T> values) {
    return values.begin()[random.bits() % values.size()];
  };
  const auto check = [&](const Request& request, std::uint64_t seed) {
    Task task = make_task(request);
    std::erase_if(task.families, [&](const Family& family) {
      return request.op == "matmul" && !family.name.ends_with("gemm");
    });
    expect_right(task, 2, "emulator:shuffled", seed);
  };
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const char* type = seed % 3 == 0 ? "f32" : "f16";
    check({"matmul", pick({"f32", "f16", "bf16"}),
           product(pick({1, 67, 136}), pick({1, 67, 136}), pick({37, 136, 256}),
                   {{"x_type", pick({"f32", "f16", "bf16"})},
                    {"x_transposed", pick({0, 1})},
                    {"weights_transposed", pick({0, 1})},
                    {"batch", pick({1, 2})},
                    {"residual", pick({0, 1})}})},
          seed);
    const int groups = pick({1, 1, 2, 8});
    check({"convolution", type,
           images(pick({1, 3}), groups * pick({1, 3, 8}), pick({7, 12}), groups * pick({1, 6, 24}),
                  pick({1, 3, 5}),
                  {{"groups", groups},
                   {"stride", pick({1, 2})},
                   {"dilation", pick({1, 2})},
                   {"data_format", pick({"nhwc", "nchw"})}})},
          seed);
    check({"prefill_attention", type,
           prompts(pick({1, 67, 150}), 4, pick({1, 40, 128, 264}),
                   {{"kv_heads", pick({1, 2, 4})}, {"causal", pick({0, 1})}})},
          seed);
  }
}

}  // namespace
}  // namespace kiln::test
