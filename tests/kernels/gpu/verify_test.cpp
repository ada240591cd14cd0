// Variants as the JIT builds them, with fixed shapes, against the reference.
#include <gtest/gtest.h>

#include <string>

#include "tests/kernels/gpu/tasks.hpp"

namespace kiln::test {
namespace {

const Fields f16_with_extras = {{"x_type", "f16"}, {"y_type", "f16"}, {"bias", 1}, {"residual", 1}};

TEST(GpuVerify, Dp4a) {
  expect_right(matmul_task("dp4a", "q4_k", 1, 101, 2304), 2);
  expect_right(matmul_task("dp4a", "q6_k", 9, 37, 768, f16_with_extras), 2, "emulator:reverse");
  expect_right(matmul_task("dp4a", "q5_0", 2, 64, 896), 2, "emulator:shuffled");
  expect_right(matmul_task("dp4a", "q8_0", 1, 1, 32), 1);
  expect_right(matmul_task("dp4a", "iq4_nl", 1, 1001, 96), 1);
}

TEST(GpuVerify, Vectorized) {
  expect_right(matmul_task("vectorized", "q6_k", 3, 37, 768), 2);
  expect_right(matmul_task("vectorized", "f16", 1, 33, 172, f16_with_extras), 2, "emulator:reverse");
  expect_right(matmul_task("vectorized", "f32", 2, 5, 1), 1);
}

TEST(GpuVerify, Coalesced) {
  expect_right(matmul_task("coalesced", "q4_k", 3, 37, 1280, f16_with_extras), 2, "emulator:reverse");
  expect_right(matmul_task("coalesced", "q8_0", 1, 101, 96), 2);
  expect_right(matmul_task("coalesced", "f16", 1, 1, 1), 1);
}

TEST(GpuVerify, TensorCore) {
  expect_right(matmul_task("tensor_core", "q4_k", 8, 101, 2304), 2);
  expect_right(matmul_task("tensor_core", "q6_k", 35, 37, 768, f16_with_extras), 2, "emulator:reverse");
  expect_right(matmul_task("tensor_core", "q8_0", 1, 70, 96), 1, "emulator:shuffled");
  expect_right(matmul_task("tensor_core_f16", "f16", 9, 33, 1001), 2, "emulator:reverse");
  expect_right(matmul_task("tensor_core_f16", "bf16", 3, 20, 172), 1);
}

TEST(GpuVerify, BatchedTiledAndGeneric) {
  expect_right(matmul_task("batched", "q3_k", 9, 37, 768, f16_with_extras), 2, "emulator:reverse");
  expect_right(matmul_task("tiled", "q5_0", 35, 70, 96), 2, "emulator:shuffled");
  expect_right(matmul_task("generic", "iq4_xs", 3, 37, 512), 2);
}

TEST(GpuVerify, AGridOfMoreThan65535TilesIsFolded) {
  Task task = matmul_task("vectorized", "f16", 1, 8 * 65536 + 1, 1);
  Family& family = task.families.at(0);
  family.start = [](std::int64_t /*extent*/, const DeviceLimits& /*limits*/) {
    return Point{1, 4, 1, 1, 1, 1, 16};
  };
  EXPECT_EQ(family.plan(family.start(1, {}), 1, {}).stages[0].grid, (Dim3{1, 32769, 2}));
  expect_right(task, 1);
}

TEST(GpuVerify, EveryTypeAndKernel) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  std::uint64_t seed = 0;
  for (const Format& format : formats()) {
    for (const std::string& kernel : gpu_kernels_for(format)) {
      const std::int64_t odd_k = format.element ? 1001 : 9 * format.block_weights;
      expect_right(matmul_task(kernel, format.name, 1, 64, 4096), 3, "emulator", ++seed);
      expect_right(matmul_task(kernel, format.name, 9, 37, odd_k, f16_with_extras), 3, "emulator:shuffled",
                   ++seed);
    }
  }
}

}  // namespace
}  // namespace kiln::test
