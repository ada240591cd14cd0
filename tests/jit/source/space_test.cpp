// Expressions, and counting the points that meet them.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "jit/source/expression.hpp"
#include "kiln/source_kernel.hpp"
#include "kiln/t1.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

std::string printed(detail::Datum datum) {
  if (datum.kind != detail::Datum::Kind::list) return text_of(datum);
  std::string text;
  for (const detail::Datum item : *datum.list) text += (text.empty() ? "" : ", ") + printed(item);
  return "[" + text + "]";
}

std::string evaluated(const std::string& text) {
  const detail::Expression expression(text, {});
  try {
    detail::Arena arena;
    return printed(expression.value({}, arena));
  } catch (const detail::Undefined& undefined) {
    expression.refuse(undefined);
  }
}

Tunable counting(const std::string& name, std::int64_t from, std::int64_t to) {
  Tunable parameter{name, {}};
  for (std::int64_t value = from; value <= to; ++value) parameter.values.emplace_back(value);
  return parameter;
}

// The values are those that Python 3 prints.
TEST(Expressions, MeanWhatTheyDoInPython) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"-7 // 2, -7 % 2, 7 % -2, 7 / 2, 6 / 2", "[-4, 1, -1, 3.5, 3.0]"},
      {"1 // 0.1, -7.5 % 2, 32 % (64 / 128)", "[9.0, 0.5, 0.0]"},
      {"-2 ** 2, 2 ** -1, 2 ** 3 ** 2, ~5, 1 + 2 << 3, 6 & 3 | 8 ^ 1", "[-4, 0.5, 512, -6, 24, 11]"},
      {"1 < 2 < 2, 3 > 2 == 2 != 1, not 1 == 2, 1 == 1.0, 'a' == 1", "[False, True, True, True, False]"},
      {"0 or 5, 2 and 0, 0 and 1 // 0, 1 if [] else 2, True + True", "[5, 0, 0, 2, 2]"},
      {"2 in (1, 2), 3 not in range(3), 'f' in 'half', 4 in {1, 4}", "[True, True, True, True]"},
      {"[1, 2] + list(range(32, 96+1, 32)) + [0] * 2", "[1, 2, 32, 64, 96, 0, 0]"},
      {"[i * j for i in range(1, 4) if i != 2 for j in range(i, 0, -1)]", "[1, 9, 6, 3]"},
      {"[[i for i in range(i)] for i in (1, 2)]", "[[0], [0, 1]]"},
      {"max(3, 9, 4), min([5, 2]), sum(i for i in range(4)), len('ab'), abs(-3)", "[9, 2, 6, 2, 3]"},
      {"round(2.5), round(2.675, 2), int(-1.9), math.ceil(7 / 2), math.log2(8)", "[2, 2.67, -1, 4, 3.0]"},
      {"[5, 6, 7][-1], [5, 6, 7][1:], sorted(set([3, 1, 3])), 0x10, 1_000, 1e-3",
       "[7, [6, 7], [1, 3], 16, 1000, 0.001]"},
      {"['float' + str(n) for n in [2, 4]], 2**53 + 1 > 2.0**53", "[[float2, float4], True]"},
  };
  for (const auto& [text, value] : cases) EXPECT_EQ(evaluated(text), value) << text;
}

TEST(Expressions, AreRefusedPastTheirLimits) {
  std::string sum = "0";
  for (int i = 0; i < 20'000; ++i) sum += "+1";
  EXPECT_EQ(evaluated(sum), "20000");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"open('file')", "none of the functions"},
      {"(1).real", "is not expected"},
      {"lambda: 1", "is not expected"},
      {"1 && 2", "write `and`"},
      {"[1, 2", "ends too early"},
      {"'open", "no end"},
      {" ", "empty"},
      {"x", "unknown name 'x'"},
      {"1 % 0", "divides by zero"},
      {"9 ** 9 ** 9", "64 bits"},
      {"1 << 64", "64 bits"},
      {"'a' < 1", "a string where a number"},
      {"[1][1]", "no element 1"},
      {"range(10 ** 12)", "steps"},
      {"[0] * 10 ** 12", "steps"},
      {"[0 for a in range(999) for b in range(999) for c in range(999) if 0]", "steps"},
      {std::string(100'000, '(') + "1", "deeper"},
      {std::string(100'000, '-') + "1", "deeper"},
      {std::string(2'000'000, '1'), "1 MiB"},
  };
  for (const auto& [text, why] : cases) {
    EXPECT_THAT([&text = text] { evaluated(text); }, Refuses(ErrorKind::invalid_input, why))
        << text.substr(0, 80);
  }
}

TEST(SourceSpace, IsCountedAsPlainLoopsCountIt) {
  std::uint64_t valid = 0;
  for (int n = 0; n < 12 * 12 * 12 * 12; ++n) {
    const int a = n % 12;
    const int b = n / 12 % 12;
    const int c = n / 144 % 12;
    const int d = n / 1728;
    valid += b != 0 && a % b == 0 && b + c < 14 && (c * d > 9 || a == 3) ? 3 : 0;
  }
  SourceKernel kernel{.parameters = {counting("a", 0, 11),
                                     {"free", {0.5, "x", true, 0.5}},
                                     counting("b", 0, 11),
                                     counting("c", 0, 11),
                                     counting("d", 0, 11)},
                      .restrictions = {"a % b == 0", "c * d > 9 or a == 3", "b != 0 and b + c < 14"}};
  EXPECT_EQ(count_valid(kernel), valid);
  kernel.allows = [](const Configuration& point) { return point[1] == Choice("x"); };
  EXPECT_EQ(count_valid(kernel), valid / 3);
  kernel.restrictions.pop_back();
  EXPECT_THAT([&] { count_valid(kernel); },
              Refuses(ErrorKind::invalid_input, "'a % b == 0' with a=0 b=0: it divides"));
}

// 10^24 points, of which the rising ones are as many as the ways to choose 12 of 100.
TEST(SourceSpace, IsCountedWithoutBeingListed) {
  SourceKernel kernel;
  for (int i = 0; i < 12; ++i) kernel.parameters.push_back(counting("p" + std::to_string(i), 1, 100));
  EXPECT_THAT([&] { count_valid(kernel); }, Refuses(ErrorKind::invalid_input, "2^64"));
  for (int i = 1; i < 12; ++i)
    kernel.restrictions.push_back("p" + std::to_string(i - 1) + " < p" + std::to_string(i));
  EXPECT_EQ(count_valid(kernel), 1'050'421'051'106'700U);
}

TEST(SourceSpace, OfPublishedDescriptions) {
  KILN_NEED_DATA("formats/t1");
  EXPECT_EQ(count_valid(read_t1_space(data_file("formats/t1/convolution.json"))), 4362);
  EXPECT_EQ(count_valid(read_t1_space(data_file("formats/t1/hotspot.json"))), 82984);
  EXPECT_EQ(count_valid(read_t1_space(data_file("formats/t1/coulomb-sum-3d.json"))), 210);
}

}  // namespace
}  // namespace kiln::test
