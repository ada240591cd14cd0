// T1 descriptions: what is read from them, and what the command does with them.
#include "kiln/t1.hpp"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "jit/compile/nvrtc_library.hpp"
#include "tests/jit/cuda/need_nvrtc.hpp"
#include "tests/support/command.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;
using testing::HasSubstr;

// The example, to be changed.
struct Description {
  TempFolder folder;
  std::string file = folder / "my $kernel.json";
  Json json = Json::parse(read_file(KILN_SOURCE_DIR "/examples/t1/smooth.json"));
  Json& kernel = json["KernelSpecification"];
  std::string source = read_file(KILN_SOURCE_DIR "/examples/t1/smooth.cu");

  const std::string& saved() {  // NOLINT(readability-make-member-function-const): it writes files
    write_file(folder / "smooth.cu", source);
    write_file(file, json.dump());
    return file;
  }

  Stage default_launch() {
    const Family family = make_task(read_t1(saved()).kernel).families.at(0);
    return family.plan(family.start(1, {}), 1, {}).stages[0];
  }

  Outcome kiln(const std::string& command, Words flags, Words variables = {}) {
    flags.insert(flags.begin(), {command, saved(), "--json"});
    variables.insert(variables.end(),
                     {"KILN_CACHE=" + folder / "cache", "LD_LIBRARY_PATH=" KILN_BUILD_DIR "/standin"});
    return run_kiln(flags, variables);
  }

  Json succeed(const std::string& command, const Words& flags, const Words& variables = {}) {
    const Outcome outcome = kiln(command, flags, variables);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return Json::parse(outcome.out);
  }
};

TEST(T1, LaunchesAsEachTunerWould) {
  Description t1;
  t1.json["ConfigurationSpace"]["TuningParameters"][1]["Default"] = Json::array({4});
  EXPECT_EQ(t1.default_launch(), (Stage{{196}, {128}}));
  t1.json["BenchmarkConfig"] = {{"dataSize", 1024}};
  t1.kernel.update(
      {{"GlobalSizeType", "OpenCL"}, {"GlobalSize", {{"X", "dataSize"}, {"Y", 3}}}, {"SharedMemory", 16}});
  EXPECT_EQ(t1.default_launch(), (Stage{{8, 3}, {128}, 16}));
  t1.kernel.update({{"ProblemSize", {5000, 7}}, {"GridDivX", {"block_size_x", "tile + 1"}}});
  t1.kernel["Arguments"].push_back({{"Type", "float4"}, {"MemoryType", "Local"}, {"Size", "tile"}});
  EXPECT_EQ(t1.default_launch(), (Stage{{8, 7}, {128}, 80}));
}

TEST(T1, FillsArgumentsAndReferences) {
  Description t1;
  write_file(t1.folder / "raw.bin", "\1\2\3\4");
  t1.json["Budget"] = Json::parse(R"([{"Type": "ConfigurationFraction", "BudgetValue": 0.5}])");
  t1.kernel.update(Json::parse(R"J({"ProblemSize": 2, "Arguments": [
      {"Name": "a", "Type": "int16", "MemoryType": "Vector", "Size": "ProblemSize[0] + min(tile)",
       "FillType": "Generator", "DataSource": "i * i - 1"},
      {"Name": "b", "Type": "uint8", "MemoryType": "Vector", "MemType": "Constant", "FillType": "BinaryRaw",
       "DataSource": "raw.bin"},
      {"Name": "c", "Type": "double2", "MemoryType": "Scalar", "FillValue": 1.5}],
    "ReferenceArguments": [{"Name": "r", "TargetName": "a", "FillType": "Constant", "FillValue": 7,
       "ValidationMethod": "AbsoluteDifference", "ValidationThreshold": 2}]})J"));
  const auto [kernel, budget_s, trials] = read_t1(t1.saved());
  EXPECT_EQ(trials, 10);
  EXPECT_EQ(kernel.arguments.at(0).use, Use::in_out);
  EXPECT_EQ(kernel.arguments[0].data, bytes_of_array<short>({-1, 0, 3}));
  EXPECT_EQ(kernel.arguments[0].expected, bytes_of_array<short>({7, 7, 7}));
  EXPECT_EQ(kernel.arguments[0].tolerance->total, 2);
  EXPECT_EQ(kernel.constants.at(0).bytes, bytes_of_array<char>({1, 2, 3, 4}));
  EXPECT_EQ(kernel.arguments.at(2).count, 2);
}

TEST(T1, NamesTheFileAndWhatIsWrong) {
  const std::string parameter = "/ConfigurationSpace/TuningParameters/1/";
  const std::string argument = "/KernelSpecification/Arguments/1/";
  const std::vector<std::tuple<std::string, Json, std::string>> cases = {
      {"/ConfigurationSpace", 3, "it is JSON, but no T1 description"},
      {parameter + "Values", "[1.5]", "parameter 'tile': the value '1.5' is no int"},
      {parameter + "Values", "4", "parameter 'tile': it has an integer where a list"},
      {parameter + "Values", "[]", "parameter 'tile': it has no values"},
      {parameter + "Name", "a b", "parameter 'a b': its name must be an identifier"},
      {parameter + "Name", std::string("a\0\n", 3), R"(parameter 'a\0\n': its name must be)"},
      {"/ConfigurationSpace/Conditions/0/Expression", "til > 1",
       "the expression 'til > 1': unknown name 'til'"},
      {"/KernelSpecification/Language", "Vulkan", "its Language is 'Vulkan'"},
      {"/KernelSpecification/KernelFile", "gone.cu", "its KernelFile"},
      {argument + "Size", 1e15, "argument 'in': the data passes the limit"},
      {argument + "Size", -1, "argument 'in': its Size must be 1 or more"},
      {argument + "Type", "flaot", "argument 'in': unknown type 'flaot'"},
      {argument + "FillType", "Script", "argument 'in': kiln runs no scripts"},
  };
  for (const auto& [where, value, why] : cases) {
    Description t1;
    t1.json[Json::json_pointer(where)] = value;
    EXPECT_THAT([&] { read_t1(t1.saved()); }, Refuses(ErrorKind::invalid_input, t1.file + ": " + why));
  }
}

TEST(T1, TheCommandCountsAndChecksWithNoGpu) {
  Description t1;
  const Json space = t1.succeed("space", {})["kernels"][0];
  EXPECT_EQ(space["valid"], 20);
  EXPECT_EQ(space["axes"]["tile"], Json({1, 2, 4, 8}));
  EXPECT_THAT(t1.kiln("tune", {"--device", "cpu"}).err, HasSubstr("--device emulator"));

  t1.json["ConfigurationSpace"]["Conditions"][0]["Expression"] = "block_size_x == 128 and tile < 4";
  t1.source.replace(t1.source.find("__syncthreads"), 0, "if (tile == 1) ");
  const Json result = t1.succeed("tune", {"--device", "emulator", "--trials", "2"})["results"][0];
  EXPECT_EQ(result["all_trials"][0]["outcome"], "correct");
  EXPECT_EQ(result["all_trials"][1]["outcome"], "correctness");
  EXPECT_EQ(result["has_reference"], false);
  EXPECT_TRUE(result["time_us"].is_null());

  const Json unchecked =
      t1.succeed("tune", {"--device", "emulator", "--trials", "2", "--set", "compare=false"})["results"][0];
  EXPECT_EQ(unchecked["all_trials"][1]["outcome"], "correct");
  EXPECT_EQ(unchecked["notes"].back(), "no output was compared");
}

using T1OnCuda = WithNvrtc;

TEST_F(T1OnCuda, IsTunedCachedExportedAndBundled) {
  Description t1;
  t1.json["ConfigurationSpace"]["Conditions"][0]["Expression"] = "block_size_x == 128 and tile < 4";
  t1.kernel["CompilerOptions"] = {"-std=c++11", "-O3", "-maxrregcount 64"};
  t1.kernel["Arguments"][1].update({{"FillType", "Constant"}, {"FillValue", 3}});
  t1.kernel["ReferenceArguments"] = {{{"TargetName", "out"}, {"FillType", "Constant"}, {"FillValue", 3}}};
  const Words flags = {"--device", "cuda:0", "--trials", "2"};
  const Words times = {"KILN_STANDIN_TIMES=40:define tile 2"};
  const Json result = t1.succeed("tune", flags, times)["results"][0];
  EXPECT_EQ(result["params"], Json({{"block_size_x", 128}, {"tile", 2}}));
  EXPECT_NEAR(result["default_us"].get<double>() / result["time_us"].get<double>(), 2.5, 0.01);
  EXPECT_EQ(t1.succeed("tune", flags)["compiled"], 0);
  EXPECT_EQ(t1.succeed("export", {"--format", "t4"})["results"][1]["configuration"], result["params"]);

  const std::string bundle = t1.folder / "smooth.kiln";
  t1.succeed("prebuild", {"--arch", "sm_80", "--out", bundle});
  const Json served =
      t1.succeed("tune", {"--device", "cuda:0", "--bundle", bundle, "--no-compile", "--cache", ""});
  EXPECT_EQ(served["results"][0]["source"], "bundle");
}

TEST_F(T1OnCuda, TakesToolkitHeadersAndNamesTheLineOfAnError) {
  if (detail::toolkit_includes().empty()) GTEST_SKIP() << "the CUDA toolkit's headers are not installed";
  Description t1;
  t1.json["ConfigurationSpace"]["Conditions"][0]["Expression"] = "block_size_x == 128 and tile == 1";
  write_file(t1.folder / "half.cuh",
             "#include <stdint.h>\n#include <cuda_fp16.h>\nuint8_t byte; __half one;\nint x = oops;\n");
  t1.source = "#include \"half.cuh\"\n" + t1.source;
  const Outcome outcome = t1.kiln("prebuild", {"--arch", "sm_90", "--out", t1.folder / "out.kiln"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("half.cuh(4): error"));
  EXPECT_THAT(outcome.err, HasSubstr("1 error detected"));
}

}  // namespace
}  // namespace kiln::test
