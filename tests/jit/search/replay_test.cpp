#include "kiln/replay.hpp"

#include <algorithm>
#include <cmath>

#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace kiln::test {
namespace {

// 1,000 rows of noise that no model could learn, with the best at x=7 y=3 z=5.
Recording needle() {
  Recording recording{.name = "needle", .parameters = {"x", "y", "z"}};
  for (std::int64_t i = 0; i < 1000; ++i)
    recording.trials.push_back({{i / 100, i / 10 % 10, i % 10}, i == 735 ? 1 : 3 + std::sin(i * i)});
  return recording;
}

std::vector<Fields> params_tried(const Recording& recording, const ReplayOptions& options) {
  const Replay result = replay(recording, options);
  std::vector<Fields> tried;
  for (const std::size_t row : result.runs[0].tried) tried.push_back(recording.params(row));
  return tried;
}

TEST(Replay, SeesNeitherTheRowsOrderNorUntriedValues) {
  const Recording recording = needle();
  for (const std::string& strategy : strategy_names()) {
    const ReplayOptions options{.trials = 25, .strategy = strategy};
    Recording changed = recording;
    const std::vector<std::size_t> tried = replay(recording, options).runs[0].tried;
    for (std::size_t row = 0; row < changed.trials.size(); ++row) {
      if (std::ranges::count(tried, row) == 0) changed.trials[row].value = row % 2 == 0 ? 0.001 : NAN;
    }
    std::ranges::reverse(changed.trials);
    EXPECT_EQ(params_tried(changed, options), params_tried(recording, options)) << strategy;
  }
}

TEST(Replay, MatchesAPriorsColumnsByName) {
  Recording prior = needle();
  prior.parameters = {"Z", "y", "x", "other"};
  for (RecordedTrial& trial : prior.trials)
    trial.settings = {trial.settings[2], trial.settings[1], trial.settings[0], "a"};
  prior.trials.push_back({{50, 3, 7, "b"}, 9});
  EXPECT_EQ(replay(needle(), {.trials = 1, .priors = {prior}}).fraction_of_optimum, 1);
  prior.parameters[0] = "unknown";
  EXPECT_EQ(replay(needle(), {.trials = 1, .priors = {prior}}).runs[0].tried[0] / 10, 73U);  // with any z
  prior.parameters = {"p", "q", "r", "s"};
  EXPECT_THAT([&] { replay(needle(), {.priors = {prior}}); },
              Refuses(ErrorKind::invalid_input, "share no parameter"));
}

TEST(Replay, ScoresAnyObjectiveAndCountsFailures) {
  const auto fraction = [](const std::vector<std::optional<double>>& values, int trials,
                           bool maximize = false) {
    Recording recording{.parameters = {"x"}};
    for (const auto value : values) recording.trials.push_back({{1}, value});  // repeats of one point
    return replay(recording, {.trials = trials, .seeds = 2, .maximize = maximize, .strategy = "exhaustive"})
        .fraction_of_optimum;
  };
  EXPECT_EQ(fraction({std::nullopt, 4, 1}, 1), 0);
  EXPECT_EQ(fraction({std::nullopt, 4, 1}, 2), 0.25);
  EXPECT_EQ(fraction({std::nullopt, 4, 1}, 99), 1);
  EXPECT_EQ(fraction({2, 1, 4}, 2, true), 0.5);
  EXPECT_EQ(fraction({0, 6, -2}, 2), 0.75);
  EXPECT_THAT([&] { fraction({std::nullopt}, 1); }, Refuses(ErrorKind::invalid_input, "every result"));
}

TEST(Replay, ComesCloseToTheOptimumOfARealKernel) {
  KILN_NEED_DATA("spaces");
  const Recording recording = read_recording(data_file("spaces/convolution-rtx3090.csv.gz"));
  EXPECT_EQ(recording.failures(), 1548U);
  EXPECT_GT(replay(recording, {.trials = 50, .seeds = 6}).fraction_of_optimum, 0.95);
  EXPECT_LT(replay(recording, {.trials = 50, .seeds = 6, .strategy = "random"}).fraction_of_optimum, 0.95);
  const Recording prior = read_recording(data_file("spaces/convolution-titanrtx.csv.gz"));
  EXPECT_GT(replay(recording, {.trials = 10, .priors = {prior}}).fraction_of_optimum, 0.95);
}

}  // namespace
}  // namespace kiln::test
