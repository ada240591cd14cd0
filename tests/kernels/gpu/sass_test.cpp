// The machine code that NVRTC makes of the kernels.
#include <gmock/gmock.h>

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "jit/compile/source.hpp"
#include "jit/device/backend.hpp"
#include "kiln/error.hpp"
#include "kiln/space.hpp"
#include "tests/kernels/gpu/tasks.hpp"
#include "tests/support/command.hpp"

namespace kiln::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class GpuSass : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* tool : {"cuobjdump", "nvdisasm"}) {
      if (run_tool({tool, "--version"}).status != 0) GTEST_SKIP() << "no " << tool << ": run tools/setup";
    }
    try {
      detail::cuda_backend().make_compiler("sm_90", nullptr);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable) throw;
      GTEST_SKIP() << error.what();
    }
  }

  // The instructions of all stages.
  std::string sass(const Family& family, const Point& point, const std::string& arch = "sm_90") {
    const int stages = family.plan(point, 1, limits_of_arch(arch)).count;
    const Bytes cubin = detail::cuda_backend()
                            .make_compiler(arch, nullptr)
                            ->compile(detail::variant_source(family, point, stages, {}));
    write_file(folder_ / "variant.cubin", {reinterpret_cast<const char*>(cubin.data()), cubin.size()});
    std::istringstream listing(run_tool({"cuobjdump", "-sass", folder_ / "variant.cubin"}).out);
    std::string instructions;
    for (std::string line; std::getline(listing, line);) {
      if (line.find(';') != std::string::npos) instructions += line + "\n";
    }
    EXPECT_THAT(instructions, HasSubstr("EXIT"));
    return instructions;
  }

  std::string default_sass(const Task& task, const std::string& arch) {
    const Family& family = task.families.at(0);
    return sass(family, family.start(task.extent.max, limits_of_arch(arch)), arch);
  }

  void expect_lean_default(const Task& task, const std::string& arch) {
    SCOPED_TRACE(task.families.at(0).name + " " + task.quant + " " + to_string(task.shape) + " " + arch);
    const std::string code = default_sass(task, arch);
    EXPECT_FALSE(testing::Value(code, ContainsRegex(" (LDL|STL)"))) << "it uses local memory";
    EXPECT_TRUE(testing::Value(code, ContainsRegex("LDG[A-Z.]*\\.128"))) << "it has no 128-bit load";
    const std::string& name = task.families.at(0).name;
    EXPECT_EQ(code.find(name == "tensor_core" ? " IMMA" : " HMMA") != std::string::npos,
              name.starts_with("tensor_core"));
    // tensor_core has one where it sums x for the minimums.
    EXPECT_TRUE(name == "tensor_core" || (code.find("IDP") != std::string::npos) == (name == "dp4a"));
  }

  void expect_each_axis_matters(const std::string& kernel, const Point& base, int m = 2) {
    const Family family = matmul_task(kernel, "q4_k", m, 4096, 8192).families.at(0);
    const DeviceLimits limits = limits_of_arch("sm_90");
    const std::string base_code = sass(family, base);
    ASSERT_EQ(base.size(), family.axes.size());
    for (std::size_t axis = 0; axis < base.size(); ++axis) {
      int others = 0;
      for (const std::int64_t value : family.axes[axis].values) {
        Point point = base;
        point[axis] = value;
        if (point == base || !family.fits(point, m, limits) || (others++ > 0 && !is_long_run())) continue;
        EXPECT_TRUE(family.plan(point, m, limits) != family.plan(base, m, limits) ||
                    sass(family, point) != base_code)
            << kernel << " " << family.axes[axis].name << "=" << value;
      }
      EXPECT_GT(others, 0) << kernel << " " << family.axes[axis].name;
    }
  }

 private:
  static Outcome run_tool(const std::vector<std::string>& words) {
    const char* path = std::getenv("PATH");
    return run_program(
        words, {"PATH=" KILN_SOURCE_DIR "/build/deps/bin:" + std::string(path != nullptr ? path : "")});
  }

  TempFolder folder_;
};

TEST_F(GpuSass, EveryAxisChangesTheCodeOrTheLaunch) {
  expect_each_axis_matters("dp4a", {4, 32, 1, 1, 1, 1, 16, 0});
  expect_each_axis_matters("vectorized", {4, 32, 1, 1, 1, 1, 16});
  expect_each_axis_matters("coalesced", {4, 32, 1, 1, 1, 1, 16, 2});
  expect_each_axis_matters("tensor_core", {2, 2, 16, 8, 1, 2, 1}, 16);
  expect_each_axis_matters("batched", {4, 32, 1, 1, 1});
  expect_each_axis_matters("tiled", {4, 16, 1, 1, 32, 1}, 16);
  expect_each_axis_matters("generic", {4, 32, 1, 1, 1});
}

TEST_F(GpuSass, DefaultsLoadWidelyAndKeepToRegisters) {
  for (const char* arch : {"sm_80", "sm_90"}) {
    for (const char* quant : {"q4_k", "q6_k", "q8_0", "q5_0"})
      expect_lean_default(matmul_task("dp4a", quant, 1, 4096, 4096), arch);
    expect_lean_default(matmul_task("dp4a", "q6_k", 8, 1536, 8960), arch);
    expect_lean_default(matmul_task("vectorized", "f16", 1, 4096, 4096), arch);
    expect_lean_default(matmul_task("vectorized", "q4_k", 1, 4096, 4096), arch);
    expect_lean_default(matmul_task("coalesced", "q3_k", 1, 1536, 8960), arch);
  }
  expect_lean_default(matmul_task("tensor_core", "q6_k", 8, 1536, 8960), "sm_80");
  expect_lean_default(matmul_task("tensor_core", "q4_k", 512, 4096, 4096), "sm_90");
  expect_lean_default(matmul_task("tensor_core_f16", "bf16", 128, 4096, 4096), "sm_80");
  expect_lean_default(matmul_task("batched", "q4_k", 8, 4096, 4096), "sm_90");
  expect_lean_default(matmul_task("tiled", "q4_k", 512, 4096, 4096), "sm_80");
  expect_lean_default(matmul_task("generic", "iq4_nl", 1, 4096, 4096), "sm_90");
  // The oldest target has no asynchronous copies.
  expect_lean_default(matmul_task("dp4a", "q6_k", 1, 4096, 4096), "sm_75");
  expect_lean_default(matmul_task("tensor_core", "q4_0", 8, 4096, 896), "sm_75");
  expect_lean_default(matmul_task("tensor_core_f16", "f16", 8, 4096, 4096), "sm_75");
}

TEST_F(GpuSass, DenseDefaultsCopyWidelyAndKeepToRegisters) {
  const Fields product = {{"m", 4096}, {"n", 4096}, {"k", 4096}, {"weights_transposed", 1}};
  const Fields layer = {{"batch", 32},    {"channels", 128},    {"height", 28},      {"width", 28},
                        {"filters", 128}, {"filter_height", 3}, {"filter_width", 3}, {"padding", 1}};
  const Fields prompt = {{"tokens", 2048}, {"heads", 32}, {"head_size", 128}};
  for (const auto& [request, arch] : std::initializer_list<std::pair<Request, std::string>>{
           {{"matmul", "f32", product, {"gemm"}}, "sm_90"},
           {{"matmul", "f16", product, {"tensor_gemm"}}, "sm_75"},
           {{"convolution", "f16", layer, {"tensor_gemm"}}, "sm_80"},
           {{"prefill_attention", "f16", prompt, {"tensor_flash"}}, "sm_90"},
           {{"prefill_attention", "f32", prompt, {"flash"}}, "sm_80"}}) {
    SCOPED_TRACE(request.op + " " + request.kernels[0] + " " + arch);
    const std::string code = default_sass(make_task(request), arch);
    const auto has = [&](const char* text) { return code.find(text) != std::string::npos; };
    EXPECT_FALSE(has(" LDL") || has(" STL")) << "it uses local memory";
    EXPECT_EQ(has("LDGSTS.E.BYPASS.128"), arch != "sm_75");
    EXPECT_EQ(has(" HMMA") && has(" LDSM.16.MT88.4"), request.quant == "f16");
  }
}

TEST_F(GpuSass, EveryDefaultKeepsToRegisters) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  for (const Format& format : formats()) {
    for (const std::string& kernel : gpu_kernels_for(format)) {
      for (const char* arch : {"sm_80", "sm_90"}) {
        expect_lean_default(matmul_task(kernel, format.name, 1, 4096, 4096), arch);
        expect_lean_default(matmul_task(kernel, format.name, 1, 1536, 8960), arch);
        expect_lean_default(matmul_task(kernel, format.name, 8, 8960, 1536), arch);
        if (kernel == "tiled" || kernel.starts_with("tensor_core"))
          expect_lean_default(matmul_task(kernel, format.name, 512, 4096, 4096), arch);
      }
    }
  }
}

}  // namespace
}  // namespace kiln::test
