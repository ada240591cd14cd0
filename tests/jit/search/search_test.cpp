#include "jit/search/search.hpp"

#include <cmath>
#include <set>

#include "jit/search/gaussian_process.hpp"
#include "jit/support/random.hpp"
#include "kiln/space.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace)
using Objective = std::function<std::optional<double>(const Candidate&)>;

// Axes of the values 0 to 9.
Family grid(
    int axes, const std::function<bool(const Point&)>& fits = [](const Point& p) { return p[0] != p[1]; }) {
  Family family{
      .name = "grid",
      .start = [axes](std::int64_t, const DeviceLimits&) { return Point(axes, 0); },
      .fits = [fits](const Point& point, std::int64_t, const DeviceLimits&) { return fits(point); }};
  for (int i = 0; i < axes; ++i) family.axes.push_back({std::to_string(i), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  return family;
}

// 1 at (2, 4, 4, ...).
double bowl(const Candidate& candidate) {
  double time = 1;
  for (std::size_t i = 0; i < candidate.point.size(); ++i)
    time += std::abs(candidate.point[i] - (i == 0 ? 2 : 4));
  return time;
}

std::vector<Candidate> run_search(const Space& space, SearchSetup setup, std::size_t trials,
                                  const Objective& objective = bowl, std::size_t batch = 1) {
  Search search(space, std::move(setup));
  std::vector<Candidate> tried;
  for (std::size_t reported = 0; tried.size() < trials;) {
    const std::optional<Candidate> next = search.propose();
    if (!next) break;
    tried.push_back(*next);
    if (tried.size() % batch != 0) continue;
    for (; reported < tried.size(); ++reported) search.report(tried[reported], objective(tried[reported]));
  }
  return tried;
}

double best_of(const std::vector<Candidate>& tried) { return bowl(std::ranges::min(tried, {}, bowl)); }

TEST(Search, EveryStrategyTriesEachFittingPointOnceAndThenEnds) {
  std::vector<Family> families = {grid(2), grid(3), grid(2), grid(0, [](const Point&) { return true; })};
  families[2].runs_on = DeviceKind::gpu;
  const Space space(families, 1, {});
  const Objective flaky = [](const Candidate& c) {
    return static_cast<int>(bowl(c)) % 3 == 0 ? NAN : bowl(c);
  };
  for (const std::string& strategy : strategy_names()) {
    const auto tried = run_search(space, {.strategy = strategy, .starts = space.defaults()}, 2000, flaky, 3);
    EXPECT_EQ(tried.size(), 991U) << strategy;
    EXPECT_EQ(std::set(tried.begin(), tried.end()).size(), 991U) << strategy;
    EXPECT_TRUE(
        std::ranges::all_of(tried, [&](const Candidate& c) { return c.family != 2 && space.fits(c); }));
  }
}

TEST(Search, FindsTheBestOfABillionPointsWithoutListingThem) {
  std::size_t asked = 0;
  const std::vector<Family> families = {grid(9, [&](const Point&) { return ++asked != 0; })};
  const Space space(families, 1, {});
  EXPECT_LE(best_of(run_search(space, {}, 150)), 3);
  EXPECT_LT(asked, 200'000U);
  EXPECT_LT(best_of(run_search(space, {.strategy = "genetic"}, 300)),
            best_of(run_search(space, {.strategy = "random"}, 300)));
}

TEST(Search, MovesInAHugeSpaceWhereNoAxisMovesAlone) {
  const auto in_pairs = [](const Point& p) {
    return p[1] == p[2] && p[3] == p[4] && p[5] == p[6] && p[7] == p[8];
  };
  const std::vector<Family> families = {grid(9, in_pairs)};
  const Space space(families, 1, {});
  EXPECT_LT(best_of(run_search(space, {}, 80)), best_of(run_search(space, {.strategy = "random"}, 80)));
  const KernelSpace counted = describe_space({.families = families}, {}).at(0);
  EXPECT_NEAR(counted.valid, 1e5, 3e4);
  EXPECT_TRUE(counted.estimated);
  EXPECT_FALSE(describe_space({.families = {grid(2)}}, {}).at(0).estimated);
}

TEST(Search, DependsOnTheSeedAndOnTheOrderOfValuesAlone) {
  const std::vector<Family> families = {grid(4)};
  const Space space(families, 1, {});
  const std::vector<Candidate> tried = run_search(space, {}, 30);
  EXPECT_EQ(run_search(space, {}, 30, [](const Candidate& c) { return 1e-9 * (bowl(c) - 7); }), tried);
  EXPECT_EQ(run_search(space, {.maximize = true}, 30, [](const Candidate& c) { return 1 / bowl(c); }), tried);
  EXPECT_NE(run_search(space, {.seed = 2}, 30), tried);
}

TEST(Search, LearnsToAvoidFailuresAndSlowKernels) {
  const std::vector<Family> families = {grid(4), grid(4), grid(4)};
  const Space space(families, 1, {});
  const Objective objective = [](const Candidate& c) -> std::optional<double> {
    if (c.point[3] > 5) return std::nullopt;
    return bowl(c) * (c.family == 1 ? 1 : 20);
  };
  const auto tried = run_search(space, {.starts = space.defaults()}, 50, objective, 2);
  EXPECT_LE(std::ranges::count_if(tried, [&](const Candidate& c) { return !objective(c); }),
            10);  // 20 at random
  EXPECT_GE(std::ranges::count(tried, 1U, &Candidate::family), 35);
}

TEST(Search, TakesItsStartsFirstAndGoesOnFromEarlierTrials) {
  const std::vector<Family> families = {grid(3)};
  const Space space(families, 1, {});
  const Candidate a{0, {1, 2, 3}};
  const Candidate b{0, {3, 2, 1}};
  const std::vector<Candidate> starts = {a, {0, {5, 5, 5}}, a, {0, {1, 2, 77}}, {9, {}}, b};
  EXPECT_EQ(run_search(space, {.starts = starts}, 2), (std::vector{a, b}));

  Search resumed(space, {.starts = starts});
  resumed.report(a, bowl(a));
  for (const Candidate& old : run_search(space, {.strategy = "random"}, 40)) resumed.report(old, bowl(old));
  EXPECT_EQ(resumed.propose(), b);
  EXPECT_LE(bowl(resumed.propose().value()), 3);
}

TEST(Search, FollowsAGoodPriorAndOutgrowsAMisleadingOne) {
  const std::vector<Family> families = {grid(5)};
  const Space space(families, 1, {});
  Prior good;
  Prior misleading;
  const std::vector<Candidate> earlier = run_search(space, {.seed = 5}, 60);
  for (const Candidate& candidate : earlier) {
    good.push_back({candidate, 100 * bowl(candidate)});
    misleading.push_back({candidate, -bowl(candidate)});
  }
  good.push_back({{0, {40, 4, 4, 4, 4}}, std::nullopt});
  good.push_back({{3, {}}, 1});
  EXPECT_LE(best_of(run_search(space, {.priors = {good, {}}}, 3)), best_of(earlier));
  EXPECT_LE(best_of(run_search(space, {.priors = {misleading}}, 60)), best_of(earlier));
}

// Proposes one point, again and again.
class Stubborn : public Strategy {
 public:
  [[nodiscard]] Proposer start(SearchState& search) const override {
    return [point = search.draw(0)] { return point; };
  }
};

TEST(Search, RefusesAnUnknownStrategyAndARepeatedPoint) {
  const std::vector<Family> families = {grid(2)};
  const Space space(families, 1, {});
  EXPECT_THAT([&] { run_search(space, {.strategy = "genetc"}, 1); },
              Refuses(ErrorKind::invalid_input, "'genetic'"));
  const SearchSetup own{.own_strategy = std::make_shared<Stubborn>()};
  EXPECT_EQ(run_search(space, own, 1).size(), 1U);
  EXPECT_THAT([&] { run_search(space, own, 2); }, Refuses(ErrorKind::invalid_input, "tried already"));
}

TEST(GaussianProcess, InterpolatesAndLearnsWhichFeatureMatters) {
  Random random(3);
  std::vector<Features> features(40);
  std::vector<const Features*> points;
  std::vector<float> values;
  for (Features& point : features) {
    point = {random.uniform(0, 1), random.uniform(0, 1)};
    points.push_back(&point);
    values.push_back(std::sin(9 * point[0]));
  }
  GaussianProcess model({{Term::Kind::distance, 0, 1}, {Term::Kind::distance, 1, 1}});
  model.learn(points, values, 30);
  model.condition(points, values);
  const Features aside = {0.5F, 1.3F};
  const Features beyond = {1.3F, 0.5F};
  const std::vector<Prediction> predicted = model.predict(std::array{points[33], &aside, &beyond});
  EXPECT_NEAR(predicted[0].mean, values[33], 0.03);
  EXPECT_NEAR(predicted[1].mean, std::sin(4.5), 0.15);
  EXPECT_NEAR(predicted[1].mean, model.mean(aside), 1e-3);
  EXPECT_LT(predicted[0].deviation, predicted[1].deviation);
  EXPECT_LT(2 * predicted[1].deviation, predicted[2].deviation);
}

}  // namespace
}  // namespace kiln::test
