// The command, the examples and tools/gpu-check, each as a process of its own over the stand-in driver.
#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/support/command.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr const char* no_nvrtc = "KILN_NVRTC=/nonexistent";
constexpr const char* fake_nvml = "KILN_NVML=" KILN_BUILD_DIR "/standin/libkiln_fake_nvml.so";
constexpr const char* gpu_check = KILN_SOURCE_DIR "/tools/gpu-check";

std::string example(const std::string& name) { return KILN_BUILD_DIR "/examples/" + name; }

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// The examples' problem.
Words kiln_on_sample(const std::string& command) {
  return {kiln_command, command, "--op", "matmul", "--quant", "q4_k", "--shape", "m=3,n=72,k=512"};
}

class Programs : public WithNvrtc {
 protected:
  [[nodiscard]] Outcome run(const Words& words, const Words& variables = {}) const {
    return run_program(words,
                       Words{"LD_LIBRARY_PATH=" KILN_BUILD_DIR "/standin", "KILN_CACHE=" + folder / "cache",
                             "OUT=" + folder.path(), std::string("KILN=") + kiln_command} +
                           variables);
  }

  // Its standard output.
  std::string succeed(const Words& words,
                      const Words& variables = {}) const {  // NOLINT(modernize-use-nodiscard)
    const Outcome outcome = run(words, variables);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  static Words tune_words() { return kiln_on_sample("tune") + Words{"--device", "cuda:0", "--json"}; }

  [[nodiscard]] nlohmann::json tune(const Words& more, const Words& variables) const {
    return nlohmann::json::parse(succeed(tune_words() + more, variables));
  }

  void prebuild(const std::string& archs) const {
    succeed(kiln_on_sample("prebuild") + Words{"--arch", archs, "--out", bundle});
  }

  TempFolder folder;
  std::string bundle = folder / "sample.kiln";
};

TEST_F(Programs, TheFastestRightVariantWinsAndIsServedWithNoNvrtc) {
  const auto first = tune({"--trials", "3"}, {"KILN_STANDIN_TIMES=1:VectorizedCode;20:CoalescedCode",
                                              "KILN_STANDIN_WRONG=VectorizedCode"});
  const auto& winner = first["results"][0];
  EXPECT_EQ(first["compiled"], 3);
  EXPECT_EQ(winner["kernel"], "coalesced");
  EXPECT_NEAR(winner["time_us"].get<double>(), 20, 0.01);
  EXPECT_NEAR(winner["default_us"].get<double>(), 100, 0.01);

  const auto expect_served = [&](const Words& more, const char* source) {
    const auto again = tune(more, {no_nvrtc});
    EXPECT_EQ(again["compiled"], 0);
    EXPECT_EQ(again["results"][0]["source"], source);
    EXPECT_EQ(again["results"][0]["kernel"], winner["kernel"]);
    EXPECT_EQ(again["results"][0]["params"], winner["params"]);
  };
  expect_served({}, "cache");
  EXPECT_THAT(run(tune_words(), {no_nvrtc, "KILN_STANDIN_ARCH=90"}).err, HasSubstr("NVRTC"));
  EXPECT_THAT(succeed(Words{kiln_command, "cache", "explain", "--op", "matmul", "--quant", "q4_k", "--shape",
                            "m=3,n=72,k=512"},
                      {"KILN_STANDIN_UNITS=8"}),
              HasSubstr("device units: 4 -> 8"));
  prebuild("sm_80");
  expect_served({"--bundle", bundle, "--cache", folder / "empty"}, "bundle");
}

TEST_F(Programs, TheSameVariantWinsWhenItIsRight) {
  EXPECT_EQ(tune({"--trials", "3"}, {"KILN_STANDIN_TIMES=1:VectorizedCode"})["results"][0]["kernel"],
            "vectorized");
}

TEST_F(Programs, ATieGoesToTheSameVariantEveryTime) {
  for (const char* times :
       {"1000:VectorizedCode;1001:CoalescedCode", "1001:VectorizedCode;1000:CoalescedCode"}) {
    const auto winner =
        tune({"--trials", "3", "--cache", ""}, {"KILN_STANDIN_TIMES=" + std::string(times) + ";2000:Dp4a"});
    EXPECT_EQ(winner["results"][0]["kernel"], "vectorized");
  }
}

TEST_F(Programs, AFullDeviceCostsColdWeightsAndIsNoVariantsFault) {
  const Outcome outcome = run(tune_words() + Words{"--trials", "1"}, {"KILN_STANDIN_MEMORY=8000000"});
  EXPECT_THAT(outcome.err, HasSubstr("timing with one copy"));
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["results"][0]["kernel"], "dp4a");
}

TEST_F(Programs, NvmlGivesEnergyAndAResultSaysHowItLaunches) {
  const Words energy = {"--trials", "2", "--objective", "energy"};
  EXPECT_THAT(run(tune_words() + energy, {"KILN_NVML=/nonexistent"}).err, HasSubstr("cannot measure energy"));
  const auto winner = tune(energy, {fake_nvml, "KILN_STANDIN_TIMES=10:VectorizedCode"})["results"][0];
  EXPECT_EQ(winner["kernel"], "vectorized");
  EXPECT_NEAR(std::log(winner["measurements"]["energy"].get<double>()), std::log(200 * 10e-6), 1);
  EXPECT_EQ(winner["threads_per_block"], 32 * winner["params"]["warps"].get<int>());
  EXPECT_EQ(winner["unroll_factor"], winner["params"]["unroll"]);
  EXPECT_GE(winner["grid_size"], 1);
  EXPECT_TRUE(winner["uses_shared_memory"].is_boolean());
}

TEST_F(Programs, TimesFromABusyGpuAreNotedAndTakenAgainOnceItIsIdle) {
  const Words busy = {fake_nvml, "FAKE_NVML_LOAD=90", "FAKE_NVML_THROTTLE=0x40"};
  const Outcome first = run(kiln_on_sample("tune") + Words{"--trials", "2"}, busy);
  EXPECT_THAT(first.out, testing::AllOf(HasSubstr("was busy"), HasSubstr("throttled: it is too hot")));
  EXPECT_THAT(first.err, HasSubstr("other kernels ran 90%"));
  const std::string faster = "KILN_STANDIN_TIMES=10:VectorizedCode";
  EXPECT_EQ(tune({}, busy + Words{faster})["results"][0]["kernel"], "dp4a");

  const auto idle = tune({}, {fake_nvml, faster});
  EXPECT_EQ(idle["compiled"], 0);
  EXPECT_EQ(idle["results"][0]["kernel"], "vectorized");
  EXPECT_TRUE(idle["results"][0]["notes"].empty());
}

TEST_F(Programs, AFaultCostsOneVariantEvenWhereOnlyTheCommandWasCopied) {
  fs::copy(kiln_command, folder / "kiln");
  Words words = tune_words() + Words{"--kernel", "dp4a,coalesced", "--trials", "2"};
  words.front() = folder / "kiln";
  const Outcome outcome = run(words, {"KILN_STANDIN_FAULT=Dp4aCode"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["results"][0]["kernel"], "coalesced");
}

TEST_F(Programs, ABundleServesOnlyTheGpusThatRunItsBinaries) {
  prebuild("sm_80,sm_90a");
  const Words serve = {example("prebuilt"), bundle, "cuda:0"};
  EXPECT_THAT(succeed(serve, {no_nvrtc, "KILN_STANDIN_ARCH=86"}), HasSubstr("(bundle)\nright"));
  const Outcome newer = run(serve, {no_nvrtc, "KILN_STANDIN_ARCH=100"});
  EXPECT_EQ(newer.status, 1);
  EXPECT_THAT(newer.err, testing::AllOf(HasSubstr("sm_80"), HasSubstr("sm_90a")));
  const auto compiled = tune({"--bundle", bundle, "--trials", "1"}, {"KILN_STANDIN_ARCH=100"});
  EXPECT_EQ(compiled["results"][0]["source"], "tuned");
}

TEST_F(Programs, PrebuildPacksWinnersThatItsOwnMachineCouldNotHaveMeasured) {
  const Words mode = {"--deterministic", "--kernel", "dp4a", "--objective", "energy"};
  const auto winner = tune(mode, {fake_nvml})["results"][0];
  succeed(kiln_on_sample("prebuild") + mode + Words{"--arch", "sm_80", "--out", bundle},
          {no_nvrtc, "KILN_STANDIN_DEVICES=0", "KILN_POWERCAP=/nonexistent"});
  const auto served =
      tune(mode + Words{"--bundle", bundle, "--cache", ""}, {fake_nvml, no_nvrtc})["results"][0];
  EXPECT_EQ(served["measurements"], winner["measurements"]);
}

TEST_F(Programs, CuobjdumpReadsABundleForSixArchitectures) {
  const std::string own = KILN_BUILD_DIR "/deps/bin/cuobjdump";
  const std::string cuobjdump = fs::exists(own) ? own : "cuobjdump";
  if (run({cuobjdump, "--version"}).status != 0) GTEST_SKIP() << "no cuobjdump; tools/setup installs it";
  prebuild("sm_75,sm_80,sm_89,sm_90,sm_100,sm_120");
  succeed({kiln_command, "cache", "extract", bundle, "--out", folder / "binaries"});
  std::set<std::string> found;
  for (const auto& file : fs::directory_iterator(folder / "binaries")) {
    EXPECT_EQ(file.path().extension(), ".cubin");
    const std::string dump = succeed({cuobjdump, "--dump-elf", file.path()});
    EXPECT_THAT(dump, HasSubstr(".text.kiln_stage0"));
    found.insert(std::to_string(std::stoi(dump.substr(dump.find("sm=") + 3))));
  }
  EXPECT_THAT(found, testing::UnorderedElementsAre("75", "80", "89", "90", "100", "120"));
}

TEST_F(Programs, TheJitExampleTunesOnceOnAGpu) {
  EXPECT_THAT(succeed({example("jit"), "cuda:0"}), HasSubstr("(tuned)\nright"));
  EXPECT_THAT(succeed({example("jit"), "cuda:0"}, {no_nvrtc}), HasSubstr("(cache)\nright"));
}

TEST_F(Programs, TheStreamExampleReplaysItsGraph) {
  if (!fs::exists(example("cuda_stream"))) GTEST_SKIP() << "no cuda.h to build it with";
  EXPECT_THAT(succeed({example("cuda_stream")}), testing::ContainsRegex("right.*\nright"));
}

TEST_F(Programs, OneGraphOfADecoderLayerServesAGrowingContext) {
  if (!fs::exists(example("cuda_stream"))) GTEST_SKIP() << "no cuda.h to build the capture with";
  EXPECT_THAT(succeed({example("decoder_layer"), "cuda:0"}),
              HasSubstr("captured one graph\nright at all 40"));
}

TEST_F(Programs, TheNvccExampleNeedsNoNvrtc) {
  if (!fs::exists(example("fixed_cuda"))) GTEST_SKIP() << "no nvcc to build it with";
  EXPECT_THAT(succeed({example("fixed_cuda")}, {no_nvrtc}), testing::ContainsRegex("right.*\nright"));
  EXPECT_THAT(run({example("fixed_cuda")}, {"KILN_STANDIN_WRONG=Dp4a"}).err,
              HasSubstr("the result is wrong"));
  EXPECT_THAT(run({example("fixed_cuda")}, {"KILN_STANDIN_FAIL=cuLaunchKernel=701"}).err,
              HasSubstr("cannot launch"));
}

TEST(Examples, RunOnTheCpu) {
  const TempFolder folder;
  const auto expect = [&](const Words& words, const char* text) {
    const Outcome outcome = run_program(words, {"KILN_CACHE=" + folder / "cache"});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr(text));
  };
  expect({example("fixed_cpu")}, "right");
  expect({example("decoder_layer"), "cpu"}, "right at all 40 tokens");
  expect({example("jit"), "cpu"}, "(tuned)\nright");
  expect({example("jit"), "cpu"}, "(cache)\nright");
  expect(kiln_on_sample("prebuild") + Words{"--arch", "native", "--out", folder / "sample.kiln"}, "");
  expect({example("prebuilt"), folder / "sample.kiln", "cpu"}, "(bundle)\nright");
}

TEST_F(Programs, GpuCheckRunsFromItsArchiveAndSaysWhoseTimesTheyAre) {
  succeed({gpu_check, "--pack", folder / "check.tar.gz"});
  EXPECT_LT(fs::file_size(folder / "check.tar.gz"), 60'000'000);
  succeed({"tar", "-C", folder.path(), "-xf", folder / "check.tar.gz"});
  succeed({folder / "kiln-gpu-check/gpu-check", "--quick"}, {"KILN=/nonexistent"});
  const std::string report = read_file(folder / "gpu-check.txt");
  for (const char* words : {"scripted, not a GPU's", "== verify q4_k", "== tune q4_k dp4a",
                            "== tune q4_k vectorized", "== tune q4_k coalesced", "passed, 0 did not"}) {
    EXPECT_THAT(report, HasSubstr(words));
  }
}

TEST_F(Programs, GpuCheckFailsPlainly) {
  const Outcome none = run({gpu_check}, {"KILN_STANDIN_DEVICES=0"});
  EXPECT_EQ(none.status, 2);
  EXPECT_THAT(none.err, HasSubstr("no GPU, so nothing was tested"));
  EXPECT_EQ(run({gpu_check, "--quick"}, {no_nvrtc}).status, 1);
  EXPECT_THAT(read_file(folder / "gpu-check.txt"), HasSubstr("failed with status"));
  EXPECT_EQ(run({gpu_check, "--seconds", "1"}).status, 1);
  EXPECT_THAT(read_file(folder / "gpu-check.txt"), HasSubstr("not run, for lack of time: verify f32"));
}

}  // namespace
}  // namespace kiln::test
