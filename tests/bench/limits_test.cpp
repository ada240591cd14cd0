#include "bench/limits.hpp"

#include <gmock/gmock.h>

#include "bench/gpu/targets.hpp"

namespace kiln::bench {
namespace {

Outcome outcome(double peer_us, double bytes, double flops, bool is_int8, int threads = 1) {
  return {.work = {.threads = threads},
          .ours_us = 1000,
          .peer_us = peer_us,
          .bytes = bytes,
          .flops = flops,
          .is_int8 = is_int8};
}

std::vector<double> limits_of(std::vector<Outcome> outcomes, RatesByThreads rates) {
  set_limits(outcomes, rates);
  std::vector<double> limits;
  limits.reserve(outcomes.size());
  for (const Outcome& each : outcomes) limits.push_back(each.limit_us);
  return limits;
}

TEST(BenchLimits, TakeTheSlowerOfMemoryAndTheCasesArithmetic) {
  EXPECT_EQ(limits_of({outcome(1000, 500, 800, false), outcome(1000, 10, 8000, false),
                       outcome(1000, 10, 8000, true)},
                      {{1, {10, 100, 400}}}),
            (std::vector<double>{50, 80, 20}));
}

TEST(BenchLimits, RiseToWhatWasReachedWithAsManyThreads) {
  const Rates probed{10, 100, 400};
  EXPECT_EQ(
      limits_of({outcome(10, 200, 8000, true), outcome(1000, 200, 0, true), outcome(1000, 0, 8000, true),
                 outcome(1000, 0, 8000, false), outcome(1000, 200, 0, true, 2)},
                {{1, probed}, {2, probed}}),
      (std::vector<double>{10, 10, 10, 80, 20}));
}

TEST(BenchLimits, LeaveOutArithmeticThatWasNotMeasured) {
  EXPECT_EQ(limits_of({outcome(1000, 500, 1e9, true)}, {{1, {.bytes = 10}}}), std::vector<double>{50});
}

TEST(BenchTargets, AreJudgedOnTheCasesThatTheyName) {
  const auto product = [](const char* type, std::int64_t m, double ours_us, double peer_us, double bytes) {
    return Outcome{.work = {.quant = type, .m = m}, .ours_us = ours_us, .peer_us = peer_us, .bytes = bytes};
  };
  const std::string text = gpu_targets({product("q4_0", 1, 10, 40, 1e6), product("q4_0", 8, 12, 1, 1e6),
                                        product("f16", 1, 100, 100, 40e6), product("f16", 32, 1, 1, 40e6)},
                                       5e5);
  EXPECT_THAT(text, testing::HasSubstr("at least 1.25: met, with 2.00 (worst 1.00; 1 of 2 cases"));
  EXPECT_THAT(text, testing::HasSubstr("at least 0.85: missed, with 0.80 (worst 0.80; 0 of 1 cases"));
  EXPECT_THAT(text, testing::HasSubstr("at most 1.30: met, with 1.20 (worst 1.20; 1 of 1 cases"));
  EXPECT_THAT(gpu_targets({}, 5e5), testing::HasSubstr("no such case ran"));
}

}  // namespace
}  // namespace kiln::bench
