// The command and tools/gpu-check, each as a process of its own over the stand-in runtime.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "tests/jit/rocm/need_hiprtc.hpp"
#include "tests/support/command.hpp"

namespace kiln::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

Words kiln_on_sample(const std::string& command) {
  return {kiln_command, command, "--op", "matmul", "--quant", "q4_k", "--shape", "m=1,n=64,k=512"};
}

class RocmPrograms : public WithHiprtc {
 protected:
  [[nodiscard]] Outcome run(const Words& words, const Words& variables = {}) const {
    return run_program(words,
                       Words{"KILN_HIP=" KILN_BUILD_DIR "/standin/hip", "KILN_CACHE=" + folder / "cache",
                             "OUT=" + folder.path(), std::string("KILN=") + kiln_command} +
                           variables);
  }

  [[nodiscard]] nlohmann::json tune(const Words& more, const Words& variables) const {
    const Outcome outcome =
        run(kiln_on_sample("tune") + Words{"--device", "rocm:0", "--json"} + more, variables);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return nlohmann::json::parse(outcome.out);
  }

  TempFolder folder;
};

TEST(RocmAbsent, TheListOfDevicesSaysWhy) {
  const Outcome outcome = run_kiln({"devices"}, {"KILN_HIP=/nonexistent"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(
      outcome.err,
      HasSubstr("no rocm device: HIP's runtime (libamdhip64.so.7 or libamdhip64.so.6) was not found"));
}

// A fault ends the process that runs the kernel, which is the worker.
TEST_F(RocmPrograms, TheFastestSoundVariantWinsAndIsServedWithNoHiprtc) {
  const auto first =
      tune({"--trials", "3", "--kernel", "dp4a,vectorized,coalesced"},
           {"KILN_STANDIN_TIMES=1:VectorizedCode;20:CoalescedCode", "KILN_STANDIN_FAULT=VectorizedCode"});
  EXPECT_EQ(first["results"][0]["kernel"], "coalesced");
  EXPECT_NEAR(first["results"][0]["time_us"].get<double>(), 20, 0.1);
  const auto second = tune({"--kernel", "dp4a,vectorized,coalesced"}, {"KILN_HIPRTC=/nonexistent"});
  EXPECT_EQ(second["compiled"], 0);
  EXPECT_EQ(second["results"][0]["source"], "cache");
}

TEST_F(RocmPrograms, OneBundleHoldsBothVendorsBinaries) {
  const std::string bundle = folder / "both.kiln";
  const Words dp4a = {"--kernel", "dp4a"};
  const Outcome built =
      run_program(kiln_on_sample("prebuild") + dp4a +
                  Words{"--arch", "sm_80,gfx1100", "--out", bundle, "--cache", folder / "other"});
  if (built.err.find("NVRTC (") != std::string::npos) GTEST_SKIP() << built.err;
  ASSERT_EQ(built.status, 0) << built;
  ASSERT_EQ(run_kiln({"cache", "extract", bundle, "--out", folder / "out"}).status, 0);
  std::map<std::string, int> files;
  for (const auto& file : std::filesystem::directory_iterator(folder / "out"))
    ++files[file.path().extension()];
  EXPECT_THAT(files, testing::ElementsAre(testing::Key(".cubin"), testing::Key(".hsaco")));

  const Words serving = dp4a + Words{"--bundle", bundle, "--no-compile"};
  const auto served = tune(serving, {"KILN_STANDIN_GFX=gfx1100", "KILN_HIPRTC=/nonexistent"});
  EXPECT_EQ(served["compiled"], 0);
  EXPECT_EQ(served["results"][0]["source"], "bundle");
  const Outcome other_gpu = run(kiln_on_sample("tune") + serving + Words{"--device", "rocm:0"});
  EXPECT_EQ(other_gpu.status, 2);
  EXPECT_THAT(other_gpu.err, HasSubstr("gfx90a"));
}

TEST_F(RocmPrograms, GpuCheckFindsAnAmdGpuThatKilnHasNoFactsAbout) {
  const Outcome outcome = run({KILN_SOURCE_DIR "/tools/gpu-check", "--quick"},
                              {"KILN_STANDIN_GFX=gfx1035", "CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(outcome.status, 0) << outcome;
  for (const char* words :
       {"rocm:0", "scripted, not a GPU's", "== verify q4_k", "== tune q4_k dp4a", "passed, 0 did not"})
    EXPECT_THAT(read_file(folder / "gpu-check.txt"), HasSubstr(words));
}

}  // namespace
}  // namespace kiln::test
