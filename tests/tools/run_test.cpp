// kiln run
#include <cmath>
#include <numeric>
#include <random>

#include "kiln/gguf.hpp"
#include "tests/kernels/gpu/tasks.hpp"
#include "tests/support/opencl.hpp"
#include "tests/tools/fixture.hpp"

namespace kiln::test {
namespace {

using testing::HasSubstr;

TEST_F(Command, RunMultipliesAnyNumberOfRows) {
  for (const std::size_t m : {0, 3, 1100}) {
    const std::vector<float> rows = whole_numbers(m * k);
    write_file(x, bytes_of_floats(rows));
    write_file(y, "old");
    for (const char* layout : {"gguf", "preferred"}) {
      const Json ran = json(run + Words{"--precision", "exact", "--layout", layout});
      EXPECT_EQ(ran.at("shape").at("m"), m);
      EXPECT_TRUE(read_file(y) == bytes_of_floats(product(rows, weights, k))) << m << " " << layout;
    }
  }
}

TEST_F(Command, RunReadsAndWritesStandardStreams) {
  const Words words = run + Words{"--precision", "exact", "--input", "/dev/stdin", "--output", "/dev/stdout"};
  const Outcome outcome =
      run_program(Words{"sh", "-c", R"(cat "$0" | "$@")", x, kiln_command, "--cache", cache} + words);
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(floats_of(outcome.out), product(whole_numbers(k), weights, k));
  expect_refused(words, "--json needs standard output");
}

TEST_F(Command, APrebuiltBundleServesRunWithNoCompiler) {
  const std::string bundle = folder / "model.kiln";
  const Json prebuilt =
      json({"prebuild", model, "--arch", "native", "--out", bundle, "--cache", folder / "other"});
  EXPECT_GE(prebuilt.at("variants"), 1);
  EXPECT_EQ(prebuilt.at("bytes"), std::filesystem::file_size(bundle));
  const Json ran = json(run + Words{"--no-compile", "--bundle", bundle});
  EXPECT_EQ(ran.at("source"), "bundle");
  EXPECT_EQ(ran.at("compiled"), 0);
  EXPECT_EQ(floats_of(read_file(y)), product(whole_numbers(k), weights, k));
}

TEST_F(Command, RunRefusesBadInputAndKeepsTheOldOutput) {
  write_file(y, "old");
  expect_refused(run + Words{"--tensor", "blk.0.attn_k.weight"}, "did you mean 'blk.0.attn_q.weight'");
  expect_refused(run + Words{"--tensor", "output_norm.weight"}, "has sizes [32]");
  expect_refused(run + Words{"--tensor", "odd\x1b[2J\xff"}, "'odd\\x1b[2J\\xff' has type unknown (id 105)");
  expect_refused(run + Words{"--input", folder / "absent"}, "absent: cannot read it");
  expect_refused(run + Words{"--input", folder.path()}, "Is a directory");
  expect_refused(run + Words{"--output", model}, "destroy the model");
  expect_refused(run + Words{"--output", folder / "absent/y"}, "absent/y", 1);
  write_file(x, std::string(4 * k + 1, '\0'));
  expect_refused(run, x + ": its 129 bytes are not whole rows of k=32");
  write_file(x, "\x93NUMPY" + std::string(8 * k - 6, ' '));
  expect_refused(run, ".npy");
  write_file(x, std::string(4 * k - 1, '1') + "\n");
  expect_refused(run, "it is text");
  std::filesystem::resize_file(x, 1ULL << 32);
  expect_refused(run, "limit of 1 GiB");
  EXPECT_EQ(read_file(y), "old");
}

TEST_F(Command, RunWarnsOfValuesThatAreNotFinite) {
  std::vector<float> rows = whole_numbers(2 * k);
  rows[k + 3] = NAN;
  write_file(x, bytes_of_floats(rows));
  EXPECT_THAT(kiln(run).err, HasSubstr("row 1 holds nan"));
}

// The parameters are a device and a type.
class Golden : public Command, public testing::WithParamInterface<std::tuple<std::string, std::string>> {};

TEST_P(Golden, RunMatchesTheWeightsThatGgmlDequantized) {
  KILN_NEED_DATA("gguf/golden-blocks.gguf");
  const auto& [device, type] = GetParam();
  if (device == "opencl:0") {
    if (type != "Q4_K" && type != "Q6_K" && !is_long_run()) GTEST_SKIP() << "set KILN_LONG_TESTS=1";
    KILN_NEED_OPENCL();
  }
  const GgufFile file(data_file("gguf/golden-blocks.gguf"));
  const bool is_source = type == "F32";
  const auto golden = file.tensor(is_source ? "source" : type + ".dequantized").data;
  const std::vector<float> dequantized =
      floats_of({reinterpret_cast<const char*>(golden.data()), golden.size()});
  std::mt19937 random(1);
  std::vector<float> rows(3 * 512);
  for (float& value : rows) value = std::uniform_real_distribution<float>(-1, 1)(random);
  write_file(x, bytes_of_floats(rows));

  const Json ran = json({"run", file.paths()[0], "--tensor", is_source ? "source" : type + ".weight",
                         "--input", x, "--output", y, "--device", device, "--trials", "1", "--threads", "1"});
  EXPECT_EQ(ran.at("source"), "tuned");
  const std::vector<float> found = floats_of(read_file(y));
  const std::vector<float> expected = product(rows, dequantized, 512);
  ASSERT_EQ(found.size(), 3 * 8);
  for (std::size_t i = 0; i < found.size(); ++i) {
    // Rounding to int8 moves each x by up to 1/254, evenly spread. Allow five standard deviations of the sum.
    const auto row = std::span(dequantized).subspan(i % 8 * 512, 512);
    const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    EXPECT_NEAR(found[i], expected[i], 5 * norm / 254 / std::sqrt(3)) << i;
  }
}

std::string type_of(const testing::TestParamInfo<Golden::ParamType>& info) { return std::get<1>(info.param); }

auto all_types_on(const char* device) {
  return testing::Combine(testing::Values(device),
                          testing::Values("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K",
                                          "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4", "F16", "BF16", "F32"));
}

INSTANTIATE_TEST_SUITE_P(Cpu, Golden, all_types_on("cpu"), type_of);
INSTANTIATE_TEST_SUITE_P(OpenCl, Golden, all_types_on("opencl:0"), type_of);
INSTANTIATE_TEST_SUITE_P(Emulator, Golden,
                         testing::Combine(testing::Values("emulator"),
                                          testing::Values("Q4_K", "Q6_K", "Q8_0", "Q5_0", "F16", "F32")),
                         type_of);

}  // namespace
}  // namespace kiln::test
