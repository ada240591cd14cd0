// Exported headers, built by c++ and nvcc with kiln's headers alone.
#include "kiln/export.hpp"

#include <gmock/gmock.h>

#include <map>

#include "bench/launch/exported.hpp"
#include "jit/measure/local_rig.hpp"
#include "kiln/request.hpp"
#include "kiln/tuner.hpp"
#include "tests/kernels/gpu/tasks.hpp"
#include "tests/support/errors.hpp"
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Export : public Command {
 protected:
  // Its standard output.
  std::string succeed(const Words& words, const Words& variables = {}) const {
    const Outcome outcome = run_program(words, Words{"KILN_CACHE=" + cache} + variables);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  [[nodiscard]] Words includes() const {
    return {"-std=c++20", "-I" KILN_SOURCE_DIR, "-I" KILN_SOURCE_DIR "/include", "-I" + folder.path()};
  }

  const std::string header = folder / "tuned.hpp";
  const std::string program = folder / "program";
  const std::string examples = KILN_SOURCE_DIR "/examples";
  const Words sample = {"--op", "matmul", "--quant", "q4_k", "--shape", "n=72,k=512", "--batch", "1,4"};
  const Words exporting = Words{"export", "--format", "header"};
};

TEST_F(Export, TheWinnerRunsInAProgramThatLinksNothing) {
  const Words work = sample + Words{"--device", "cpu", "--threads", "1"};
  const Json results = json(Words{"tune", "--trials", "1"} + work)["results"];
  EXPECT_EQ(json(exporting + work + Words{"--out", header})["variants"], 2);
  const std::string text = read_file(header);
  EXPECT_THAT(
      text, AllOf(HasSubstr("the winner on"), HasSubstr("{.n = 72, .k = 512, "), Not(HasSubstr("default"))));
  for (const Json& result : results)
    EXPECT_THAT(text, HasSubstr(fmt::format(".columns = {}, ", result["params"]["columns"].get<int>())));
  EXPECT_EQ(json(exporting + work)["header"], text);

  succeed(Words{KILN_CXX, "-O1", "-march=native", "-Wall", examples + "/exported/cpu.cpp", "-o", program} +
          includes());
  EXPECT_THAT(succeed({program}), HasSubstr("right"));
}

TEST_F(Export, NvccBuildsADispatchByArchitecture) {
  if (std::string_view(KILN_NVCC).empty()) GTEST_SKIP() << "no nvcc";
#if defined(KILN_SANITIZED)
  GTEST_SKIP() << "the program would lack the sanitizer that the stand-in driver needs";
#endif
  const Outcome outcome = kiln(exporting + sample + Words{"--arch", "sm_80,sm_90", "--out", header});
  EXPECT_THAT(outcome.err, HasSubstr("on sm_90: exporting the default, neither checked nor timed"));

  const std::string standin = KILN_BUILD_DIR "/standin";
  succeed(Words{KILN_NVCC, "-arch=sm_80", "--no-compress", "-cudart=none", examples + "/exported/cuda.cu",
                "-o", program, "-L" + standin, "-lkiln_standin_runtime", "-Xlinker=-rpath," + standin} +
          includes());
  EXPECT_THAT(
      read_file(header),
      testing::ContainsRegex("sm_90_m1, 1, 90>,.*sm_90_m4, kiln::any_extent, 90>,.*sm_80_m1, 1, 80>"));
  EXPECT_THAT(succeed({program}, {"KILN_STANDIN_ARCH=86"}), HasSubstr("right"));
  EXPECT_THAT(run_program({program}, {"KILN_STANDIN_ARCH=75"}).err,
              AllOf(HasSubstr("no variant was exported for matmul q4_k n=72 k=512"), HasSubstr("on sm_75")));
}

TEST_F(Export, RefusesWhatCannotBeAHeader) {
  write_file(header, "as it was");
  const Words words = exporting + sample + Words{"--out", header};
  expect_refused(words, "run `kiln tune`", 1);
  expect_refused(words + Words{"--arch", "sm_9"}, "sm_9");
  expect_refused(words + Words{"--arch", "emulator"}, "c++ or nvcc");
  expect_refused(words + Words{"--arch", "native", "--namespace", "a b"}, "no name for a namespace");
  expect_refused(Words{"export", "--format", "t4", "--arch", "native"} + sample, "--format header");
  EXPECT_EQ(read_file(header), "as it was");
  EXPECT_THAT([] { return HeaderWriter({.cache = ""}).text("tuned", {"a\"\nint b;"}); },
              Refuses(ErrorKind::invalid_input, "#include"));
}

// It has every operation, for a CPU and a GPU.
TEST_F(Export, Format1StillBuilds) {
  const std::string stored = KILN_SOURCE_DIR "/tests/own/format1/tuned.inc";
  succeed(Words{KILN_CXX, "-fsyntax-only", "-x", "c++", stored} + includes());
}

TEST_F(Export, NoKernelGoesByAPrivateName) {
  for (const OperationInfo& info : operations()) {
    for (const Family& family : make_task({info.name, info.typical_quant, info.small_shape}).families)
      EXPECT_THAT(family.variant(Point(family.axes.size())), Not(HasSubstr("detail::")));
  }
}

TEST_F(Export, TunesFirstIfAskedEvenWithNoCache) {
  const Json exported =
      json(exporting + quickly +
           Words{"--op", "rmsnorm", "--shape", "n=64", "--cache", "", "--namespace", "a::b"});
  EXPECT_THAT(exported["header"].get<std::string>(),
              AllOf(HasSubstr("the winner on"), HasSubstr("namespace a::b {")));
}

TEST_F(Export, EveryOperation) {
  if (!is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
  const std::map<std::string, std::string> types = {{"matmul", "MatMul<kiln::Q4K>"},
                                                    {"rmsnorm", "RmsNorm"},
                                                    {"rmsnorm_matmul", "RmsNormMatMul<kiln::Q4K>"},
                                                    {"qkv", "Qkv<kiln::Q4K>"},
                                                    {"swiglu", "SwiGlu<kiln::Q4K>"},
                                                    {"matmul_id", "MatMulId<kiln::Q4K>"},
                                                    {"rope_append", "RopeAppend<kiln::F16>"},
                                                    {"attention", "Attention<kiln::F16>"},
                                                    {"prefill_attention", "PrefillAttention<kiln::F16>"},
                                                    {"convolution", "Convolution<kiln::F32>"},
                                                    {"softmax", "Softmax<kiln::F32>"},
                                                    {"layernorm", "LayerNorm<kiln::F32>"},
                                                    {"elementwise", "Elementwise<kiln::F32>"},
                                                    {"reduction", "Reduction<kiln::F32>"},
                                                    {"transpose", "Transpose<kiln::F32>"}};
  const Tuner tuner({.device = "cpu", .cache = ""});
  HeaderWriter writer(tuner.options());
  std::vector<Task> tasks;
  Words names;
  std::string on_gpu = "#include \"tuned.hpp\"\nvoid launch_all() {\n";
  for (const OperationInfo& info : operations()) {
    names.push_back("kiln::" + types.at(info.name));
    tasks.push_back(make_task({info.name, info.typical_quant, info.small_shape}));
    for (const char* arch : {"native", "sm_80"}) writer.add(tasks.back(), arch);
    on_gpu += fmt::format("  tuned::Gpu::launch<{}>({{}}, {{}});\n", names.back());
  }
  const auto built = bench::build_exported(writer.text(), tuner.device().target, names, 2);
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    const auto workload = std::make_shared<Workload>(tasks[i].workload(tasks[i].extent.max, 1));
    EXPECT_NO_THROW(detail::LocalRig(*detail::device_of(tuner), workload, 0, false).check(built[i]))
        << names[i];
  }
  if (std::string_view(KILN_NVCC).empty()) return;
  write_file(header, writer.text());
  write_file(folder / "all.cu", on_gpu + "}\n");
  succeed(Words{KILN_NVCC, "-arch=sm_80", "-c", folder / "all.cu", "-o", program} + includes());
}

}  // namespace
}  // namespace kiln::test
