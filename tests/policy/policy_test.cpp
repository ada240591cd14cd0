#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "kiln/kiln.hpp"
#include "tests/support/command.hpp"

namespace kiln::test {

struct Sample {  // NOLINT(misc-use-internal-linkage): its name is written as source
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

// The standard headers and Hana are precompiled once, where the compiler can use that.
class Policies : public testing::Test {
 protected:
  Policies() {
    write_file(
        folder / "common.hpp",
        "#include <kiln/operation.hpp>\n#include <kiln/policy/erase.hpp>\n#include <kiln/variant.hpp>\n");
    run({"-x", "c++-header", folder / "common.hpp", "-o", folder / "common.hpp.gch"});
  }

  static Outcome run(const std::vector<std::string>& more) {
    std::vector<std::string> words = {KILN_CXX, "-std=c++20", "-I" KILN_SOURCE_DIR,
                                      "-I" KILN_SOURCE_DIR "/include"};
    words.insert(words.end(), more.begin(), more.end());
    return run_program(words, {"LC_ALL=C"});
  }

  [[nodiscard]] std::string log_of(int mistake) const {
    const std::string file = KILN_SOURCE_DIR "/tests/policy/mistakes.cpp.in";
    return run({"-fsyntax-only", "-include", folder / "common.hpp", "-DMISTAKE=" + std::to_string(mistake),
                "-x", "c++", file})
        .err;
  }

  TempFolder folder;
};

TEST_F(Policies, TheFirstErrorSaysWhatToFix) {
  EXPECT_EQ(log_of(0), "");
  int mistake = 0;
  for (const char* advice :
       {"every member of a Problem must be listed once", "move any other member to the Args",
        "declare the Tuning in the kernel's header", "every member of a Tuning needs exactly one axis",
        "two axes name the same member", "static constexpr kiln::Plan plan(",
        "write `template <class Quant> static constexpr bool fits(",
        "no kernel in this list supports this quant type", "does not support this quant type",
        "breaks a constraint of its kernel", "this is not a quant policy",
        "must derive from kiln::KernelPolicy", "check its offset, bits and run",
        "a quant type of your own needs `static constexpr const char* header`"}) {
    const std::string log = log_of(++mistake);
    const std::size_t start = std::min(log.size(), log.find("error"));
    EXPECT_THAT(log.substr(start, log.find('\n', start) - start), testing::HasSubstr(advice)) << mistake;
    EXPECT_THAT(log, testing::HasSubstr("mistakes.cpp.in:")) << mistake;
  }
}

}  // namespace
}  // namespace kiln::test
