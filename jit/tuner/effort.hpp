// How much of its limits one search has used, and how it shares the rest between trials and the final race.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>

#include "jit/support/stopwatch.hpp"
#include "kiln/options.hpp"

namespace kiln::detail {

class Effort {
 public:
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  explicit Effort(const Options& options)
      : budget_s_(options.budget_s.value_or(options.trials ? unlimited : default_budget_s)),
        most_trials_(options.trials ? static_cast<std::size_t>(*options.trials)
                                    : std::numeric_limits<std::size_t>::max()) {}

  void add_earlier(double seconds, std::size_t trials) {
    earlier_seconds_ = seconds;
    trials_ = trials;
  }
  void add_trial() { ++trials_; }

  [[nodiscard]] double budget_s() const { return budget_s_; }
  [[nodiscard]] double spent() const { return earlier_seconds_ + clock_.seconds(); }
  [[nodiscard]] double this_run() const { return clock_.seconds(); }
  [[nodiscard]] std::size_t trials_left() const { return most_trials_ - std::min(trials_, most_trials_); }
  [[nodiscard]] double fraction() const {
    return std::max(static_cast<double>(trials_) / static_cast<double>(most_trials_),
                    budget_s_ > 0 ? spent() / budget_s_ : 1);
  }

  // For trials, where the race must have at least so long.
  [[nodiscard]] double seconds_left(double least_race_s) const {
    const double reserve = std::min(longest_race_s, race_reserve * (budget_s_ - earlier_seconds_));
    return budget_s_ - spent() - std::max(reserve, least_race_s);
  }
  // A search that ended early, or had no budget, gets a race in proportion to its own length.
  [[nodiscard]] double race_seconds() const {
    const double left = budget_s_ - spent() + race_overrun * (budget_s_ - earlier_seconds_);
    return std::clamp(std::min(left, race_share * this_run()), 0.0, longest_race_s);
  }

 private:
  static constexpr double default_budget_s = 10;
  // A race may end early, so the two keep the whole between 90% and 110% of the budget.
  static constexpr double race_reserve = 0.1;
  static constexpr double race_overrun = 0.04;
  static constexpr double race_share = 0.25;
  static constexpr double longest_race_s = 3;

  Stopwatch clock_;
  double budget_s_;
  std::size_t most_trials_;
  double earlier_seconds_ = 0;
  std::size_t trials_ = 0;
};

}  // namespace kiln::detail
