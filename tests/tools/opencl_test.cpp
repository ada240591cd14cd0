// The OpenCL back end, on PoCL.
#include "tests/support/opencl.hpp"

#include <filesystem>
#include <map>

#include "jit/compile/spirv.hpp"
#include "jit/device/backend.hpp"
#include "kernel_templates/common/matmul.hpp"
#include "kiln/request.hpp"
#include "kiln/source_kernel.hpp"
#include "kiln/tuner.hpp"
#include "tests/kernels/gpu/tasks.hpp"
#include "tests/support/errors.hpp"
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::string row_sums = KILN_SOURCE_DIR "/examples/t1/row_sums.json";

TEST_F(Command, WithNoOpenClDevicesSaysWhyAndTheRestWorks) {
  const Words none = {"KILN_OPENCL=" + (folder / "absent.so"), "KILN_CACHE=" + cache};
  const Outcome listed = run_kiln({"devices", "--json"}, none);
  EXPECT_EQ(listed.status, 0);
  EXPECT_THAT(listed.out, AllOf(HasSubstr("\"cpu\""), Not(HasSubstr("opencl"))));
  EXPECT_THAT(listed.err, AllOf(HasSubstr("no opencl device"), HasSubstr("absent.so")));
  const Outcome asked = run_kiln({"verify", "--op", "rmsnorm", "--device", "opencl:0"}, none);
  EXPECT_NE(asked.status, 0);
  EXPECT_THAT(asked.err, HasSubstr("tools/setup opencl"));
}

class OpenCl : public Command {
 protected:
  // PoCL keeps what it compiles, which would hide whether kiln does.
  void SetUp() override {
    setenv("POCL_CACHE_DIR", (folder / "pocl").c_str(), 1);
    KILN_NEED_OPENCL();
  }
  void TearDown() override { unsetenv("POCL_CACHE_DIR"); }

  [[nodiscard]] Outcome kiln_with(const Words& variables, const Words& words) const {
    return run_kiln(words, variables + Words{"KILN_CACHE=" + cache});
  }

  void expect_verified(const Words& work, const std::string& trials = "1") const {
    const Outcome outcome =
        kiln(Words{"verify", "--device", "opencl:0", "--trials", trials, "--json"} + work);
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_GE(Json::parse(outcome.out).at("checked"), 1);
  }

  Words on_opencl = run + Words{"--device", "opencl:0", "--precision", "exact"};
};

TEST_F(OpenCl, ItsCpuIsListedAfterTheCpuAndIsNotTheDefault) {
  const std::vector<DeviceInfo> devices = list_devices().devices;
  const auto pocl =
      std::ranges::find_if(devices, [](const DeviceInfo& device) { return device.name.starts_with("cpu-"); });
  if (pocl == devices.end()) GTEST_SKIP() << "no PoCL";
  EXPECT_LT(std::ranges::find(devices, "cpu", &DeviceInfo::id), pocl);
  EXPECT_GE(pocl->compute_units, 1);
  EXPECT_GT(pocl->memory_bytes, 1U << 20);
  EXPECT_GE(pocl->max_threads_per_block, 256);
  EXPECT_NE(Tuner({.cache = ""}).device().id, pocl->id);
  EXPECT_THAT([] { Tuner({.device = "opencl:99"}); }, Refuses(ErrorKind::unavailable, "no opencl:99"));
  EXPECT_THAT([] { Tuner({.device = "opencl:-1"}); }, Refuses(ErrorKind::invalid_input, "as in opencl:0"));
}

TEST_F(OpenCl, OneApiIsADeviceOfIntelsDriver) {
  const Words space = {"space", "--op", "rmsnorm", "--device", "oneAPI"};
  const Outcome found = kiln_with({"POCL_PLATFORM_NAME_OVERRIDE=Intel(R) OpenCL"}, space);
  EXPECT_EQ(found.status, 0) << found;
  const auto is_intels = [](const DeviceInfo& device) {
    return device.backend == "opencl" && device.name.starts_with("Intel");
  };
  if (std::ranges::none_of(list_devices().devices, is_intels)) {
    EXPECT_THAT(kiln(space).err, HasSubstr("none of Intel's"));
  }
}

TEST_F(OpenCl, ASecondRunCompilesNothingAndNorDoesTheDriver) {
  constexpr const char* pocl_compiles = "WG function: ";
  const auto ran = [&](const std::string& pocl_cache, const Words& variables) {
    write_file(y, "");
    const Outcome outcome =
        kiln_with(variables + Words{"POCL_DEBUG=general", "POCL_CACHE_DIR=" + (folder / pocl_cache)},
                  on_opencl + Words{"--json"});
    EXPECT_EQ(floats_of(read_file(y)), product(whole_numbers(k), weights, k)) << outcome;
    return outcome;
  };
  const Outcome first = ran("first", {});
  EXPECT_GE(Json::parse(first.out).at("compiled"), 1);
  EXPECT_THAT(first.err, HasSubstr(std::string("Built a generic ") + pocl_compiles));
  // The second time round there is no clang either.
  for (const Words& variables : {Words{}, Words{"KILN_LLVM=" + folder.path()}}) {
    const Outcome again = ran("again" + std::to_string(variables.size()), variables);
    EXPECT_EQ(Json::parse(again.out).at("compiled"), 0);
    EXPECT_THAT(again.err, AllOf(HasSubstr(pocl_compiles), Not(HasSubstr("Built a "))));
  }
}

TEST_F(OpenCl, ABundleServesWhereThereIsNoClang) {
  const Words no_clang = {"KILN_LLVM=" + folder.path()};
  const Outcome refused = kiln_with(no_clang, on_opencl);
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.err, HasSubstr("clang and llvm-spirv"));

  const std::string bundle = folder / "model.kiln";
  ASSERT_EQ(
      kiln({"prebuild", "--op", "matmul", "--quant", "f32", "--shape", "m=1,n=5,k=32", "--precision", "exact",
            "--kernel", "tiled", "--arch", "spirv64", "--out", bundle, "--cache", folder / "other"})
          .status,
      0);
  const Outcome served =
      kiln_with(no_clang, on_opencl + Words{"--kernel", "tiled", "--bundle", bundle, "--no-compile"});
  ASSERT_EQ(served.status, 0) << served;
  EXPECT_EQ(floats_of(read_file(y)), product(whole_numbers(k), weights, k));

  // Whichever word of its binary is damaged, the loader refuses it or passes it on, and stays inside it.
  ASSERT_EQ(kiln({"cache", "extract", bundle, "--out", folder / "out"}).status, 0);
  const std::filesystem::path file = std::filesystem::directory_iterator(folder / "out")->path();
  EXPECT_EQ(file.extension(), ".spv");
  const std::string spirv = read_file(file);
  const auto planned = [](const std::string& bytes, const Plan& plan) {
    return detail::with_plan(std::as_bytes(std::span(bytes)), plan);
  };
  EXPECT_EQ(planned(spirv, Plan{}.then()).call_bytes, sizeof(MatMulCall));
  EXPECT_THAT([&] { planned(spirv, Plan{}.then().then()); },
              Refuses(ErrorKind::bad_variant, "no kiln_stage1"));
  // Its shared memory is the work-group's own, or the driver would not count it.
  const auto load_too_large = [&] {
    detail::open_device({.device = "opencl:0"})
        ->load(std::as_bytes(std::span(spirv)), Plan{}.then({.block = {32}, .shared_bytes = 1U << 28}));
  };
  EXPECT_THAT(load_too_large, Refuses(ErrorKind::bad_variant, "bytes of local memory"));
  int refusals = 0;
  for (std::size_t at = 0; at < std::min<std::size_t>(spirv.size(), 2400); at += 4) {
    try {
      planned(std::string(spirv).replace(at, 4, 4, '\xFF'), Plan{}.then());
    } catch (const Error& error) {
      refusals += error.kind() == ErrorKind::bad_variant ? 1 : 0;
    }
  }
  EXPECT_GT(refusals, 20);
}

TEST_F(OpenCl, SharedMemoryShufflesAndStagesMatchTheReference) {
  expect_verified({"--op", "matmul", "--kernel", "dp4a"});
  // PoCL's usual way to run work-groups gets this one wrong.
  expect_verified({"--op", "reduction", "--kernel", "batched"});
  // Some warps have no head here.
  expect_verified({"--op", "prefill_attention", "--shape", "tokens=37,heads=3,kv_heads=1,head_size=16"});
}

// Many of Intel's GPUs have no F64, and refuse a program that declares the capability.
TEST_F(OpenCl, RopeNeedsNoF64) {
  const std::string bundle = folder / "rope.kiln";
  ASSERT_EQ(kiln({"prebuild", "--op", "rope_append", "--arch", "spirv64", "--out", bundle}).status, 0);
  ASSERT_EQ(kiln({"cache", "extract", bundle, "--out", folder / "out"}).status, 0);
  const auto capability = [](char number) {
    return std::string("\x11\0\2\0", 4) + number + std::string(3, 0);
  };
  const std::string spirv = read_file(std::filesystem::directory_iterator(folder / "out")->path());
  EXPECT_THAT(spirv, AllOf(HasSubstr(capability(11)), Not(HasSubstr(capability(10)))));  // Int64, Float64
}

TEST_F(OpenCl, EveryOperationVerifiesAndTunes) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  for (const OperationInfo& operation : operations()) {
    SCOPED_TRACE(operation.name);
    const Words work = {"--op", operation.name};
    expect_verified(work, "2");
    const Words tune = Words{"tune", "--device", "opencl:0", "--trials", "2"} + work;
    EXPECT_GT(json(tune).at("results").at(0).at("time_us"), 0);
    EXPECT_EQ(json(tune).at("compiled"), 0);
  }
}

TEST_F(OpenCl, TunesAT1FileWithNoClang) {
  const auto tuned = [&] {
    const Outcome outcome =
        kiln_with({"KILN_LLVM=" + folder.path()}, {"tune", row_sums, "--trials", "2", "--json"});
    EXPECT_EQ(outcome.status, 0) << outcome;
    return Json::parse(outcome.out);
  };
  const Json first = tuned();
  EXPECT_EQ(first.at("device"), "opencl:0");
  const Json& result = first.at("results").at(0);
  EXPECT_GT(result.at("time_us"), 0);
  ASSERT_EQ(result.at("all_trials").size(), 2);
  for (const Json& trial : result.at("all_trials")) EXPECT_EQ(trial.at("outcome"), "correct") << trial;
  EXPECT_EQ(tuned().at("compiled"), 0);
}

SourceKernel scaling(std::vector<Choice> ways) {
  return {.name = "scale",
          .language = Language::opencl,
          .text = R"(__kernel void scale(__global float* y, __constant float* x, float factor) {
              const int i = get_global_id(0);
              y[i + (WAY == 3)] = x[i] * factor + (WAY == 1);
            #if WAY == 2
              no such thing;
            #endif
            })",
          .parameters = {{"WAY", std::move(ways)}},
          .problem_size = {"4"},
          .block = {"2"},
          .arguments = {arg::out<float>("y", {3, 6, 9, 12}), arg::in<float>("x", {1, 2, 3, 4}),
                        arg::scalar("factor", 3.0F)}};
}

TEST_F(OpenCl, FindsWhatIsWrongWithAKernelInOpenClC) {
  Tuner tuner({.device = "opencl:0", .cache = "", .trials = 4, .timed_runs = 1, .strategy = "exhaustive"});
  std::map<std::string, SourceTrial> trials;
  for (const SourceTrial& trial : tune(tuner, scaling({0, 1, 2, 3})).all_trials)
    trials.emplace(to_string(trial.configuration[0]), trial);
  EXPECT_EQ(trials.at("0").outcome, "correct");
  EXPECT_EQ(trials.at("1").outcome, "correctness");
  EXPECT_EQ(trials.at("2").outcome, "compile");
  EXPECT_THAT(trials.at("2").failure, HasSubstr("'no'"));
  EXPECT_THAT(trials.at("3").failure, HasSubstr("outside y"));

  SourceKernel kernel = scaling({0});
  const auto run_once = [&] { ::kiln::run(tuner, kernel, {0}); };
  kernel.arguments.back() = arg::scalar("factor", 3);
  EXPECT_THAT(run_once, Refuses(ErrorKind::bad_variant, "argument 3 is an integer"));
  kernel.arguments.pop_back();
  EXPECT_THAT(run_once, Refuses(ErrorKind::bad_variant, "takes 3 arguments, and is given 2"));
  kernel.language = Language::cuda;
  EXPECT_THAT(run_once, Refuses(ErrorKind::invalid_input, "language"));
}

}  // namespace
}  // namespace kiln::test
