#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "jit/advisor/demand.hpp"
#include "jit/advisor/rules.hpp"
#include "jit/support/random.hpp"
#include "kiln/advisor/learning.hpp"
#include "kiln/names.hpp"

namespace kiln::advisor {
namespace {

// The standard library's distributions differ from one to the next, and a seed must give one sequence.
class Draws {
 public:
  explicit Draws(std::uint64_t& seed) : random_(seed) { seed = random_.bits(); }

  // Above 0 and below 1.
  double uniform() { return (static_cast<double>(random_.bits() >> 12) + 0.5) * 0x1p-52; }

  double beta(double a, double b) {
    const double x = gamma(a);
    return x / (x + gamma(b));
  }

 private:
  // By Marsaglia and Tsang's method, for a shape of 1 or more.
  double gamma(double shape) {
    const double d = shape - 1.0 / 3;
    for (;;) {
      const double radius = std::sqrt(-2 * std::log(uniform()));
      const double normal = radius * std::cos(2 * std::numbers::pi * uniform());
      const double v = std::pow(1 + normal / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(uniform()) < normal * normal / 2 + d - d * v + d * std::log(v)) return d * v;
    }
  }

  detail::Random random_;
};

}  // namespace

Bandit::Bandit(const std::vector<std::string>& kernels, Policy policy, std::uint64_t seed)
    : policy_(policy), seed_(seed) {
  if (kernels.empty()) refuse("a bandit needs at least one kernel");
  for (const std::string& kernel : kernels) {
    if (std::ranges::count(arms_, kernel, &Arm::kernel) == 0) arms_.push_back({kernel});
  }
}

const std::string& Bandit::pick() {
  Draws draws(seed_);
  const double all = pulls();
  const auto score_of = [&](const Arm& arm) {
    const auto own = static_cast<double>(arm.pulls);
    if (arm.pulls == 0) return std::numeric_limits<double>::infinity();
    // The posterior of a success rate, with each reward as a part of one success.
    if (policy_ == Policy::thompson) return draws.beta(1 + own * arm.mean, 1 + own * (1 - arm.mean));
    return arm.mean + 2 * std::sqrt(2 * std::log(all) / own);
  };
  const Arm* chosen = arms_.data();
  double highest = -1;
  for (const Arm& arm : arms_) {
    if (const double score = score_of(arm); score > highest) {
      highest = score;
      chosen = &arm;
    }
  }
  return chosen->kernel;
}

void Bandit::update(std::string_view kernel, double reward) {
  if (std::isnan(reward) || reward < 0 || reward > 1)
    refuse(fmt::format("the reward is {}, and must lie between 0 and 1", reward));
  auto arm = std::ranges::find(arms_, kernel, &Arm::kernel);
  if (arm == arms_.end()) {
    std::vector<std::string> names(arms_.size());
    std::ranges::transform(arms_, names.begin(), &Arm::kernel);
    arm = arms_.begin() + static_cast<std::ptrdiff_t>(match_name(kernel, names, "arm"));
  }
  arm->mean += (reward - arm->mean) / static_cast<double>(++arm->pulls);
}

Recommendation Bandit::explore(Recommendation recommendation, double probability) {
  if (std::isnan(probability) || probability < 0 || probability > 1)
    refuse(fmt::format("the probability is {}, and must lie between 0 and 1", probability));
  if (Draws(seed_).uniform() >= probability) return recommendation;
  KernelChoice& choice = recommendation.kernel;
  choice.kernel = pick();
  choice.type = type_of(choice.op, choice.kernel);
  choice.confidence = {0.5};
  recommendation.kernel_basis = Basis::bandit;
  recommendation.alternatives.clear();
  recommendation.confidence = overall_confidence(recommendation);
  return recommendation;
}

const Bandit::Arm& Bandit::best() const {
  return *std::ranges::max_element(arms_, {}, [](const Arm& arm) { return arm.pulls > 0 ? arm.mean : -1; });
}

double Bandit::exploration_rate() const {
  return 1 - static_cast<double>(std::ranges::max_element(arms_, {}, &Arm::pulls)->pulls) /
                 std::max(pulls(), 1.0);
}

double Bandit::regret() const {
  const double highest = best().mean;
  double sum = 0;
  for (const Arm& arm : arms_) sum += static_cast<double>(arm.pulls) * (highest - arm.mean);
  return sum;
}

double Bandit::pulls() const {
  double sum = 0;
  for (const Arm& arm : arms_) sum += static_cast<double>(arm.pulls);
  return sum;
}

}  // namespace kiln::advisor
