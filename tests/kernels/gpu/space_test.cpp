// What the policies say, with nothing compiled.
#include "kiln/space.hpp"

#include <gmock/gmock.h>

#include <array>

#include "jit/device/emulator/emulator.hpp"
#include "jit/search/space.hpp"
#include "tests/kernels/gpu/tasks.hpp"

namespace kiln::test {
namespace {

using Sizes = std::array<std::int64_t, 3>;

DeviceLimits gpu_with(int compute_units) {
  DeviceLimits limits = detail::emulator_limits();
  limits.compute_units = compute_units;
  return limits;
}

TEST(GpuSpace, EachFamilyHasAHundredPoints) {
  for (const Format& format : formats()) {
    for (const std::string& kernel : gpu_kernels_for(format)) {
      for (const auto [m, n, k] : {Sizes{1, 4096, 4096}, Sizes{1, 256, 1536}, Sizes{1, 128, 896}}) {
        if (k % format.block_weights != 0) continue;
        const auto spaces = describe_space(matmul_task(kernel, format.name, m, n, k), gpu_with(108));
        EXPECT_GE(spaces.at(0).valid, 100) << kernel << " " << format.name << " k=" << k;
      }
    }
  }
}

void expect_usable_default(const Family& family, std::int64_t m, const DeviceLimits& limits) {
  const Point point = family.start(m, limits);
  EXPECT_TRUE(family.fits(point, m, limits));
  for (std::size_t i = 0; i < point.size(); ++i)
    EXPECT_THAT(family.axes[i].values, testing::Contains(point[i]));
  for (const Stage& stage : family.plan(point, m, limits)) {
    EXPECT_TRUE(stage.grid.x >= 1 && stage.grid.x <= m);
    EXPECT_LE(std::max(stage.grid.y, stage.grid.z), 65535);
  }
}

TEST(GpuSpace, DefaultsFitAndLieOnTheAxes) {
  constexpr std::int64_t largest = 1 << 24;
  for (const Format& format : formats()) {
    const std::int64_t block = format.block_weights;
    for (const std::string& kernel : gpu_kernels_for(format)) {
      for (const auto [m, n, k] :
           {Sizes{1, 1, block}, Sizes{3, 7, 172 * block}, Sizes{512, 152064, 1536},
            Sizes{largest, 1 << 16, block}, Sizes{1 << 16, largest, block}, Sizes{1, 1, largest}}) {
        SCOPED_TRACE(testing::Message() << kernel << " " << format.name << " " << m << " " << n << " " << k);
        const Task task = matmul_task(kernel, format.name, m, n, k);
        for (const int units : {1, 132}) expect_usable_default(task.families.at(0), m, gpu_with(units));
      }
    }
  }
}

TEST(GpuSpace, TheDefaultFamilyFollowsTheExtentAndThePrecision) {
  const auto first = [](const char* quant, std::int64_t m, const char* precision, int arch = 80) {
    const Task task = make_task(
        Request{.quant = quant, .fields = {{"m", m}, {"n", 4096}, {"k", 4096}, {"precision", precision}}});
    DeviceLimits limits = gpu_with(108);
    limits.arch = arch;
    return task.families.at(detail::Space(task.families, m, limits).defaults().at(0).family).name;
  };
  EXPECT_EQ(first("q4_k", 1, "int8"), "dp4a");
  EXPECT_EQ(first("q4_k", 4, "int8"), "dp4a");
  EXPECT_EQ(first("q4_k", 8, "int8"), "tensor_core");
  EXPECT_EQ(first("q4_k", 512, "int8"), "tensor_core");
  EXPECT_EQ(first("q4_k", 1, "exact"), "vectorized");
  EXPECT_EQ(first("q4_k", 8, "exact"), "batched");
  EXPECT_EQ(first("q4_k", 32, "f16"), "tiled");
  EXPECT_EQ(first("f16", 1, "int8"), "vectorized");
  EXPECT_EQ(first("f16", 8, "f16"), "tensor_core_f16");
  EXPECT_EQ(first("bf16", 32, "int8"), "tensor_core_f16");
  EXPECT_EQ(first("bf16", 8, "int8", 75), "batched");
}

TEST(GpuSpace, FewerPartsShareKWhenTheOutputIsLarge) {
  const Point point = {1, 1, 16, 8, 1, 1, 8};
  const Family family = matmul_task("tensor_core", "q4_k", 1, 4096, 4096).families.at(0);
  const DeviceLimits limits = gpu_with(108);
  for (const auto& [m, parts] : {std::pair{128, 8U}, {129, 4U}, {512, 2U}, {513, 1U}}) {
    const Plan plan = family.plan(point, m, limits);
    EXPECT_EQ(plan.stages[1].grid.z, parts);
    EXPECT_EQ(plan.stages[2].grid.x, parts > 1 ? m : 0);
  }
}

TEST(GpuSpace, RefusesPackedWeightsAndRoundingThatIsNotAllowed) {
  const auto points = [](const std::string& kernel, const Field& setting) {
    return describe_space(matmul_task(kernel, "q4_k", 1, 64, 1024, {setting}), gpu_with(108)).at(0).valid;
  };
  EXPECT_EQ(points("vectorized", {"layout", "rows16"}), 0);
  EXPECT_EQ(points("dp4a", {"precision", "exact"}), 0);
  EXPECT_GT(points("coalesced", {"precision", "exact"}), 0);
}

}  // namespace
}  // namespace kiln::test
