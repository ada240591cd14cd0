// The command line, and every command but `run`.
#include <set>

#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Command, EveryHelpHasAnExample) {
  const Outcome general = kiln({"--help"});
  EXPECT_EQ(general.status, 0);
  for (const std::string name : {"devices", "space", "tune", "verify", "run", "prebuild", "cache"}) {
    EXPECT_THAT(general.out, HasSubstr("  " + name + " "));
    const Outcome help = kiln({name, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, AllOf(HasSubstr("Example:\n  kiln " + name), HasSubstr("--device D")));
  }
}

TEST_F(Command, AWrongNameGetsTheNearestRightOne) {
  expect_refused({"tnue"}, "did you mean 'tune'");
  expect_refused({"cache", "prnue"}, "did you mean 'prune'");
  expect_refused({"tune", "--modle", "x"}, "did you mean '--model'");
  expect_refused({"tune", "--model", "qwen2.5-1.6b"}, "did you mean 'qwen2.5-1.5b'");
  expect_refused({"tune", "--op", "matmull"}, "did you mean 'matmul'");
  const Words space = {"space", "--op", "matmul", "--arch", "sm_90"};
  expect_refused(space + Words{"--quant", "q6_kk"}, "did you mean 'q6_k'");
  expect_refused(space + Words{"--layout", "prefered"}, "did you mean 'preferred'");
  expect_refused(space + Words{"--precision", "exakt"}, "did you mean 'exact'");
  expect_refused(space + Words{"--set", "bais=true"}, "did you mean 'bias'");
  expect_refused(space + Words{"--kernel", "dp4"}, "did you mean 'dp4a'");
}

TEST_F(Command, RefusesBadNumbers) {
  const Words tune = {"tune", "--op", "matmul", "--device", "cpu"};
  for (const std::string bad : {"-1", "nan", "inf", "1e999", "3x", "0x10", "1,5x", ""}) {
    for (const std::string flag : {"--budget", "--trials", "--threads", "--seed", "--batch"}) {
      expect_refused(tune + Words{flag, bad}, flag + ": '");
    }
    expect_refused(tune + Words{"--shape", "n=" + bad}, "--shape");
  }
  expect_refused(tune + Words{"--trials", "4294967297"}, "--trials");
  expect_refused(tune + Words{"--shape", "n=18446744073709551617"}, "--shape n");
  expect_refused(tune + Words{"--shape", "n=1,N=2"}, "'n' is given twice");
  expect_refused(tune + Words{"--shape", "z=1"}, "unknown shape key 'z'");
  expect_refused(tune + Words{"--shape", "n=0"}, "n=0");
  expect_refused(tune + Words{"--shape", "k=100"}, "k=100 is no multiple of 256");
}

TEST_F(Command, RefusesWrongCalls) {
  expect_refused({}, "name a command");
  expect_refused({"tune"}, "exactly one of");
  expect_refused({"tune", model, "--model", "mistral-7b"}, "exactly one of");
  expect_refused({"tune", "--op", "attention", "--context", "64"}, "are for models");
  expect_refused({"tune", model, "--context", "0"}, "--context");
  expect_refused({"tune", model, "--kv-type", "q4_k"}, "KV cache type");
  expect_refused({"tune", model, "--quant", "q4_k"}, "own types");
  expect_refused({"tune", model, "--shape", "m=2"}, "--batch");
  expect_refused({"tune", model, "--arch", "sm_90"}, "does not take --arch");
  expect_refused({"tune", model, "--device"}, "--device");
  expect_refused({"tune", model, "--cache", "--no-compile"}, "--cache needs a value");
  expect_refused({"tune", model, "--device", "cuda:99"}, "cuda");
  expect_refused({"tune", model, "--objective", "enrgy"}, "did you mean 'energy'");
  expect_refused({"tune", model, "--tensor-parallel", "2"}, "n=5");
  expect_refused({"tune", x}, x + ": not a GGUF file");
  expect_refused({"tune", "--", "--model"}, "--model: cannot open it");
  expect_refused({"prebuild", model, "--arch", "native"}, "--out FILE is missing");
  expect_refused({"prebuild", model, "--arch", "native", "--out", model}, "destroy the model");
  expect_refused({"cache", "verify", folder / "absent.kiln"}, "absent.kiln");
  expect_refused({"cache", "clear", "--quant", "q4_k"}, "are for `cache list`");
}

TEST_F(Command, DevicesGivesNullForWhatIsUnknown) {
  std::map<std::string, Json> devices;
  for (const Json& device : json({"devices"})) devices[device.at("id")] = device;
  EXPECT_GE(devices.at("cpu").at("compute_units"), 1);
  EXPECT_TRUE(devices.at("cpu").at("warp_size").is_null());
  EXPECT_TRUE(devices.at("emulator").at("bandwidth_gbs").is_null());
}

TEST_F(Command, SpaceNeedsNoDeviceAndSaysWhatItAssumed) {
  const Outcome outcome =
      kiln({"--json", "--arch=sm_90", "SPACE", "--op", "MatMul", "--quant", "Q4K", "--shape", "N=512"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("using m=1 k=4096"));
  const Json kernels = Json::parse(outcome.out).at("kernels");
  ASSERT_GE(kernels.size(), 3);
  for (const Json& kernel : kernels) {
    std::size_t points = 1;
    for (const Json& values : kernel.at("axes")) points *= values.size();
    EXPECT_LE(kernel.at("valid"), points);
    EXPECT_EQ(kernel.at("estimated"), points > 1U << 24U);
    EXPECT_EQ(kernel.at("quant"), "q4_k");
    EXPECT_EQ(kernel.at("shape").at("n"), 512);
  }
  const Words dp4a = {"space", "--op", "matmul", "--arch", "sm_90", "--kernel", "DP4A"};
  EXPECT_GT(json(dp4a).at("kernels").at(0).at("valid"), 0);
  EXPECT_EQ(json(dp4a + Words{"--precision", "exact"}).at("kernels").at(0).at("valid"), 0);
}

TEST_F(Command, ASecondTuneComesFromTheCache) {
  const Json first = json(Words{"tune", model} + quickly);
  EXPECT_GE(first.at("compiled"), 1);
  ASSERT_EQ(first.at("results").size(), 1);
  const Json& result = first.at("results").at(0);
  EXPECT_EQ(result.at("shape"), Json({{"m", 1}, {"n", n}, {"k", k}}));
  EXPECT_EQ(result.at("source"), "tuned");
  EXPECT_EQ(result.at("uses"), 2);
  EXPECT_GT(result.at("time_us"), 0);
  EXPECT_EQ(first.at("skipped").at(0).at("what"), "odd\x1b[2J\uFFFD");

  const Json second = json({"tune", model, "--device", "cpu", "--threads", "1"});
  EXPECT_EQ(second.at("compiled"), 0);
  EXPECT_EQ(second.at("results").at(0).at("source"), "cache");
  EXPECT_EQ(second.at("results").at(0).at("params"), result.at("params"));

  const Outcome table = kiln(Words{"tune", model} + quickly);
  EXPECT_THAT(table.out, AllOf(HasSubstr("m=1 n=5 k=32"), HasSubstr("per token"), HasSubstr("GB/s"),
                               HasSubstr("odd\\x1b[2J\\xff")));
  EXPECT_EQ(table.err, "");
}

TEST_F(Command, FlagsApplyToTheOperationsThatHaveThem) {
  const Words space = {"space", "--model", "smollm2-135m", "--arch", "avx2", "--layout", "preferred"};
  std::map<std::string, std::set<std::string>> kernels;
  const Json all = json(space + Words{"--kernel", "int8_tile", "--set", "pairs=neox,bias=true"});
  for (const Json& kernel : all.at("kernels"))
    kernels[kernel.at("op")].insert(kernel.at("kernel").get<std::string>());
  EXPECT_EQ(kernels.size(), 7);
  EXPECT_THAT(kernels["matmul"], testing::ElementsAre("int8_tile"));
  expect_refused(space + Words{"--set", "pairz=neox"}, "did you mean 'pairs'");

  const Outcome one = kiln(space + Words{"--op", "attention", "--context", "9000", "--kv-type", "q8_0"});
  EXPECT_THAT(one.out,
              testing::StartsWith("attention q8_0 m=1 heads=9 kv_heads=3 head_size=64 context=8192"));
  EXPECT_THAT(one.out, Not(HasSubstr("matmul")));
  EXPECT_THAT(one.err, HasSubstr("own context of 8192"));
}

// One layer that has a matmul outside its one fusion.
class GatedModel : public Command {
 protected:
  GatedModel() {
    GgufWriter writer;
    writer.text("general.architecture", "llama").zeros("blk.0.ffn_gate.weight", {k, k});
    write_file(model,
               writer.zeros("blk.0.ffn_up.weight", {k, k}).zeros("blk.0.ffn_down.weight", {k, k}).bytes());
  }

  static double time_of(const Json& tuned, int index) { return tuned.at("results").at(index).at("time_us"); }
  static double per_token(const Json& tuned) { return tuned.at("per_token").at(0).at("time_us"); }

  Words tune = Words{"tune", model, "--batch", "2"} + quickly;
};

TEST_F(GatedModel, TheTimePerTokenCountsEachProductOnce) {
  const Json fused = json(tune);
  EXPECT_EQ(fused.at("results").at(0).at("uses"), 3);
  EXPECT_EQ(fused.at("results").at(0).at("step_uses"), 1);
  EXPECT_EQ(fused.at("results").at(1).at("op"), "swiglu");
  EXPECT_DOUBLE_EQ(per_token(fused), (time_of(fused, 0) + time_of(fused, 1)) / 2);

  const Json plain = json(tune + Words{"--op", "matmul"});
  EXPECT_EQ(plain.at("results").size(), 1);
  EXPECT_DOUBLE_EQ(per_token(plain), 3 * time_of(plain, 0) / 2);
}

TEST_F(GatedModel, WithNoCompilerOnlyTheMatmulsMustBeServed) {
  const Words prebuild = {"prebuild", model,   "--batch",         "2",           "--arch",
                          "native",   "--out", folder / "m.kiln", "--no-compile"};
  expect_refused(prebuild, "cannot prebuild matmul");
  ASSERT_EQ(kiln(tune + Words{"--op", "matmul"}).status, 0);
  EXPECT_THAT(json(prebuild).at("skipped").at(0).at("what").get<std::string>(),
              testing::StartsWith("swiglu"));
  // The CPU has a built-in variant of the rest.
  EXPECT_TRUE(json(tune + Words{"--no-compile"}).at("skipped").empty());
  EXPECT_EQ(json(tune + Words{"--no-compile", "--op", "swiglu"}).at("results").at(0).at("source"), "default");
  expect_refused(tune + Words{"--no-compile", "--device", "emulator"}, "no usable binary of matmul");
}

TEST_F(Command, TheEmulatorShowsNoTimes) {
  const Words tune = {"tune", model, "--device", "emulator", "--trials", "1"};
  EXPECT_THAT(kiln(tune).out,
              AllOf(HasSubstr("not timed"), Not(HasSubstr("per token")), Not(HasSubstr("GB/s"))));
  EXPECT_TRUE(json(tune).at("results").at(0).at("time_us").is_null());
}

TEST_F(Command, NothingToTuneIsNoError) {
  write_file(model, GgufWriter().zeros("vector", {8}).bytes());
  EXPECT_EQ(json({"tune", model}).at("results"), Json::array());
  const Outcome outcome = kiln({"tune", model});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("nothing to tune"), HasSubstr("using device")));
}

TEST_F(Command, VerifyChecksEachKernelThatFits) {
  const Json verified =
      json(Words{"verify", "--op", "matmul", "--quant", "q8_0", "--set", "bias=true"} + quickly);
  EXPECT_GE(verified.at("checked"), 1);
  EXPECT_EQ(verified.at("checked"), verified.at("kernels").size());
  EXPECT_EQ(verified.at("failed"), 0);
  EXPECT_LT(verified.at("max_nmse"), 5e-4);
}

TEST_F(Command, CacheActionsLookAfterRecords) {
  ASSERT_EQ(kiln(Words{"tune", model} + quickly).status, 0);
  EXPECT_EQ(json({"cache", "list", "--quant", "F32", "--shape", "n=5"}).size(), 1);
  EXPECT_EQ(json({"cache", "list", "--shape", "n=6"}).size(), 0);
  const Json record = json({"cache", "explain"}).at(0);
  EXPECT_EQ(record.at("tried").size(), 1);
  EXPECT_THAT(kiln({"cache", "explain"}).out, HasSubstr(record.at("binary").get<std::string>()));

  const std::string bundle = folder / "merged.kiln";
  EXPECT_EQ(json({"cache", "merge", cache, "--out", bundle}).at("records"), 1);
  const std::string binary =
      json({"cache", "extract", bundle, "--out", folder / "binaries"}).at("files").at(0);
  EXPECT_THAT(read_file(binary), testing::StartsWith("\177ELF"));

  EXPECT_EQ(json({"cache", "verify"}).at("damaged"), 0);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(cache)) {
    if (entry.path().string().find(record.at("id").get<std::string>()) != std::string::npos)
      write_file(entry.path(), "");
  }
  EXPECT_EQ(json({"cache", "verify"}, 1).at("damaged"), 1);
  EXPECT_GE(json({"cache", "prune"}).at("removed"), 1);
  EXPECT_EQ(json({"cache", "merge", bundle}).at("records"), 1);
  ASSERT_EQ(kiln(Words{"tune", model, "--precision", "exact"} + quickly).status, 0);
  EXPECT_THAT(kiln({"cache", "list"}).out,
              AllOf(HasSubstr("precision=exact"), HasSubstr("precision=int8"), Not(HasSubstr("layout"))));
  EXPECT_GE(json({"cache", "clear"}).at("removed"), 2);
  EXPECT_EQ(json({"cache", "stats"}).at("entries"), 0);
}

TEST_F(Command, AFullStandardOutputIsAFailure) {
  const Outcome outcome = run_program({"sh", "-c", R"("$0" --help > /dev/full)", kiln_command});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("cannot write to standard output"));
}

}  // namespace
}  // namespace kiln::test
