// The C interface. tests/package builds a program in C itself.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "kiln/kiln.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_refusal(kiln_status status, const std::string& words, kiln_status expected = KILN_INVALID_INPUT) {
  EXPECT_EQ(status, expected) << words;
  EXPECT_THAT(kiln_last_error(), HasSubstr(words));
}

class CInterface : public testing::Test {
 protected:
  void SetUp() override {
    const std::array<kiln_option, 3> options = {{{"device", "cpu"}, {"cache", ""}, {"compile", "false"}}};
    ASSERT_EQ(kiln_tuner_create(options.data(), options.size(), nullptr, nullptr, &tuner), KILN_OK);
  }
  void TearDown() override {
    kiln_operation_destroy(operation);
    kiln_tuner_destroy(tuner);
  }

  kiln_status prepare(const char* name, const char* fields) {
    return kiln_prepare(tuner, name, "f32", fields, &operation);
  }
  kiln_status launch(std::int64_t extent, const std::vector<kiln_argument>& arguments) {
    return kiln_launch(operation, extent, arguments.data(), arguments.size(), nullptr);
  }

  kiln_tuner* tuner = nullptr;
  kiln_operation* operation = nullptr;
  std::vector<float> weights = {1, 2, 3, 4};
  std::vector<float> x = {1, 1, 99, 2, 0, 99};
  std::vector<float> y = std::vector<float>(4);
};

TEST_F(CInterface, LaunchesWithinARangeAfterItsTunerIsGone) {
  ASSERT_EQ(prepare("MatMul", "m=1..4, n=2 k=2,bias=true"), KILN_OK) << kiln_last_error();
  EXPECT_STREQ(kiln_tuner_device(tuner), "cpu");
  kiln_tuner_destroy(std::exchange(tuner, nullptr));
  const std::array<float, 2> bias = {10, 20};
  const std::vector<kiln_argument> arguments = {{"weights", weights.data()},
                                                {"x", x.data()},
                                                {"y", y.data()},
                                                {"x_stride", nullptr, 3},
                                                {"bias", bias.data()}};
  ASSERT_EQ(launch(2, arguments), KILN_OK) << kiln_last_error();
  EXPECT_THAT(y, ElementsAre(13, 27, 12, 26));
  expect_refusal(launch(5, arguments), "m=5 is outside");

  kiln_winner winner;
  ASSERT_EQ(kiln_winner_at(operation, 3, &winner), KILN_OK);
  EXPECT_STREQ(winner.source, "default");
  EXPECT_TRUE(std::isnan(winner.time_us));
  expect_refusal(kiln_winner_at(operation, 5, &winner), "m=5 is outside");
}

TEST_F(CInterface, PassesNumbersAndBuffers) {
  ASSERT_EQ(prepare("rmsnorm", "m=1,n=2"), KILN_OK) << kiln_last_error();
  kiln_buffer* buffer = nullptr;
  ASSERT_EQ(kiln_buffer_create(tuner, 8, &buffer), KILN_OK);
  const std::unique_ptr<kiln_buffer, void (*)(kiln_buffer*)> owner(buffer, kiln_buffer_destroy);
  ASSERT_EQ(kiln_buffer_write(buffer, x.data(), 8), KILN_OK);
  void* data = kiln_buffer_data(buffer);
  ASSERT_EQ(launch(1, {{"gain", weights.data()}, {"x", data}, {"y", data}, {"eps", nullptr, 3}}), KILN_OK);
  ASSERT_EQ(kiln_buffer_read(buffer, y.data(), 8), KILN_OK);
  EXPECT_THAT(y, ElementsAre(0.5, 1, 0, 0));
  EXPECT_EQ(kiln_buffer_read(buffer, y.data(), 16), KILN_INVALID_INPUT);
}

TEST_F(CInterface, MultipliesPackedWeights) {
  std::size_t bytes = 0;
  ASSERT_EQ(kiln_packed_bytes("f32", "rows16", 2, 2, &bytes), KILN_OK);
  ASSERT_EQ(bytes, 16 * 2 * sizeof(float));
  std::vector<float> packed(32);
  ASSERT_EQ(kiln_pack("f32", "rows16", 2, 2, weights.data(), packed.data()), KILN_OK);
  ASSERT_EQ(prepare("matmul", "m=1,n=2,k=2,layout=rows16"), KILN_OK) << kiln_last_error();
  ASSERT_EQ(launch(1, {{"weights", packed.data()}, {"x", x.data()}, {"y", y.data()}}), KILN_OK);
  EXPECT_THAT(y, ElementsAre(3, 7, 0, 0));
}

TEST_F(CInterface, RefusesWrongOptions) {
  const auto create = [&](kiln_option option) {
    kiln_tuner* made = tuner;
    const kiln_status status = kiln_tuner_create(&option, 1, nullptr, nullptr, &made);
    EXPECT_EQ(made, nullptr);
    return status;
  };
  expect_refusal(create({"trails", "3"}), "trials");
  expect_refusal(create({"trials", "3x"}), "trials cannot be '3x'");
  expect_refusal(create({"trials", "99999999999"}), "whole number");
  expect_refusal(create({"budget_s", "nan"}), "budget_s cannot be");
  expect_refusal(create({"compile", "maybe"}), "compile");
  expect_refusal(create({"device", nullptr}), "value is null");
  expect_refusal(create({"device", "cuda:99"}), "cuda", KILN_UNAVAILABLE);
}

TEST_F(CInterface, RefusesWrongProblemsAndArguments) {
  expect_refusal(prepare("matmull", "m=1"), "matmul");
  expect_refusal(prepare("matmul", "m=4..1,n=2,k=2"), "a range rises");
  expect_refusal(prepare("matmul", "m=1,n=1..2,k=2"), "only m may be a range");
  expect_refusal(prepare("matmul", "m=1,n"), "name=value");
  expect_refusal(prepare("matmul", nullptr), "fields is null");
  expect_refusal(launch(1, {}), "operation is null");

  ASSERT_EQ(prepare("matmul", "m=1,n=2,k=2"), KILN_OK);
  expect_refusal(launch(1, {{"z", y.data()}}), "no argument 'z'; it has weights, x");
  expect_refusal(launch(1, {{"weights", weights.data()}, {"x", x.data()}}), "y is null");
  expect_refusal(launch(1, {{"x_stride", nullptr, 2.5}}), "whole number");
  expect_refusal(launch(1, {{"x_stride", x.data()}}), "takes a number");
  expect_refusal(launch(1, {{"x", nullptr, 1}}), "takes a pointer");
}

TEST(CWarnings, ReachTheHandler) {
  const std::array<kiln_option, 4> options = {
      {{"device", "cpu"}, {"cache", ""}, {"compile", "0"}, {"manifest", "/proc/none/manifest"}}};
  std::string heard;
  const auto hear = [](const char* message, void* context) {
    *static_cast<std::string*>(context) += message;
  };
  kiln_tuner* tuner = nullptr;
  kiln_operation* operation = nullptr;
  ASSERT_EQ(kiln_tuner_create(options.data(), options.size(), hear, &heard, &tuner), KILN_OK);
  EXPECT_EQ(kiln_prepare(tuner, "softmax", "f32", "m=1,n=4", &operation), KILN_OK);
  EXPECT_THAT(heard, HasSubstr("/proc/none"));
  kiln_operation_destroy(operation);
  kiln_tuner_destroy(tuner);
}

}  // namespace
