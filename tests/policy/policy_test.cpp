#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "kiln/kiln.hpp"
#include "tests/support/command.hpp"

namespace kiln::test {

struct Sample {
  int count = 0;
  bool flag = false;
  Layout layout = Layout::gguf;
};

namespace {

struct Backwards : KernelPolicy<MatMulSignature, Sample, DeviceKind::cpu> {
  static constexpr std::string_view name = "backwards";
  static constexpr Source source{"sample.hpp", "Code"};
  static constexpr auto axes = make_axes(axis<&Sample::layout>(Layout::rows16), axis<&Sample::flag>(true),
                                         axis<&Sample::count>(-3, 5));
  template <class Quant>
  static constexpr Plan plan(const Sample& /*tuning*/, const Site& /*site*/) {
    return Plan{}.then();
  }
};

TEST(Reflect, NamesAxesAndWritesATuningAsSourceInDeclarationOrder) {
  static_assert(member_count<Sample>() == 3 && member_count<MatMulProblem>() == 12);
  const Family family = make_task<MatMul<F32>, Kernels<Backwards>>({.n = 2, .k = 3}).families.at(0);
  EXPECT_EQ(family.axes.at(2).name, "count");
  EXPECT_THAT(family.axes.at(2).values, testing::ElementsAre(-3, 5));
  EXPECT_THAT(family.code({1, 1, -3}),
              testing::StartsWith(
                  "Code<kiln::F32, kiln::test::Sample{.count = -3, .flag = 1, .layout = kiln::Layout(1)}, "
                  "kiln::Fixed<kiln::MatMulProblem{.n = 2, .k = 3, "));
}

TEST(Element, F16SurvivesARoundTripAndRoundsToEven) {
  for (u32 bits = 0; bits < 0x10000; ++bits) {
    const float value = f16_to_float(static_cast<u16>(bits));
    ASSERT_EQ(std::isnan(value), (bits & 0x7FFF) > 0x7C00);
    ASSERT_TRUE(std::isnan(value) || float_to_f16(value) == bits) << bits;
  }
  EXPECT_EQ(f16_to_float(1), 0x1p-24F);
  EXPECT_EQ(f16_to_float(0xFBFF), -65504);
  EXPECT_EQ(float_to_f16(1 + 0x1p-11F), 0x3C00);
  EXPECT_EQ(float_to_f16(1 + 0x3p-11F), 0x3C02);
  EXPECT_EQ(float_to_f16(0x3p-25F), 2);
  EXPECT_EQ(float_to_f16(65519), 0x7BFF);
  EXPECT_EQ(float_to_f16(65520), 0x7C00);
  EXPECT_EQ(float_to_bf16(1 + 0x3p-8F), 0x3F82);
}

Outcome compile(int mistake) {
  const std::string root = KILN_SOURCE_DIR;
  return run_program(
      {KILN_CXX, "-std=c++20", "-fsyntax-only", "-I" + root, "-I" + root + "/include",
       "-DMISTAKE=" + std::to_string(mistake), "-x", "c++", root + "/tests/policy/mistakes.cpp.in"},
      {"LC_ALL=C"});
}

std::string first_error(int mistake) {
  const std::string log = compile(mistake).err;
  const std::size_t start = std::min(log.size(), log.find("error"));
  return log.substr(start, log.find('\n', start) - start);
}

TEST(Policies, ARightOneCompiles) { EXPECT_EQ(compile(0).err, ""); }

TEST(Policies, TheFirstErrorSaysWhatToFix) {
  EXPECT_THAT(first_error(1), testing::HasSubstr("every member of a Tuning needs exactly one axis"));
  EXPECT_THAT(first_error(2), testing::HasSubstr("Plan plan("));
  EXPECT_THAT(first_error(3), testing::HasSubstr("no kernel in this list supports this quant type"));
  EXPECT_THAT(first_error(4), testing::HasSubstr("does not support this quant type"));
  EXPECT_THAT(first_error(5), testing::HasSubstr("breaks a constraint of its kernel"));
  EXPECT_THAT(first_error(6), testing::HasSubstr("this is not a quant policy"));
  EXPECT_THAT(first_error(7), testing::HasSubstr("must derive from kiln::KernelPolicy"));
}

}  // namespace
}  // namespace kiln::test
