#include "jit/measure/race.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/measure/statistics.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr int most_rounds = 500;  // unless the options demand more
constexpr std::size_t least_clean_runs = 3;
constexpr double patience_s = 0.15;  // to wait for those
constexpr double tie_doubt = 0.004;

// Asked after every round, so the fewer the rounds, the wider the gap that it demands.
bool is_slower(const std::vector<double>& logs) {
  return logs.size() >= 4 && median(logs) - doubt(logs) > 0.2 / static_cast<double>(logs.size());
}

class Race {
 public:
  Race(Rig& rig, std::span<const Runner> runners, RaceRules rules)
      : rig_(rig), runners_(runners), rules_(std::move(rules)), laps_(runners.size()) {
    result_.placings.resize(runners.size());
  }

  RaceResult run() {
    const Stopwatch clock;
    for (int round = 0; round < rules_.warmup_runs; ++round) run_round(round, false);
    for (int round = 0; round < std::max(rules_.timed_runs, most_rounds); ++round) {
      if (round >= rules_.timed_runs && (settled_ || clock.seconds() > seconds_allowed())) break;
      run_round(round, true);
      if (round < most_rounds) judge();
    }
    result_.disturbed = lacks_clean_runs();
    elect_leader();
    for (std::size_t i = 0; i < runners_.size(); ++i) place(i);
    return result_;
  }

 private:
  [[nodiscard]] std::vector<std::size_t> running() const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < runners_.size(); ++i) {
      if (result_.placings[i].finished) found.push_back(i);
    }
    return found;
  }

  [[nodiscard]] bool counts(const Lap& lap) const { return lap.clean || result_.disturbed; }

  [[nodiscard]] std::vector<double> times(std::size_t i) const {
    std::vector<double> found;
    for (const Lap& lap : laps_[i]) {
      if (counts(lap)) found.push_back(lap.us);
    }
    return found;
  }

  [[nodiscard]] bool lacks_clean_runs() const {
    const std::size_t wanted = std::min(least_clean_runs, static_cast<std::size_t>(rules_.timed_runs));
    return std::ranges::any_of(running(), [&](std::size_t i) { return times(i).size() < wanted; });
  }

  [[nodiscard]] double seconds_allowed() const {
    return lacks_clean_runs() ? std::max(rules_.seconds, patience_s) : rules_.seconds;
  }

  [[nodiscard]] std::vector<double> logs_over_leader(std::size_t i) const {
    const std::vector<Lap>& leader = laps_[leader_];
    std::vector<double> logs;
    for (std::size_t round = 0; round < std::min(laps_[i].size(), leader.size()); ++round) {
      if (counts(laps_[i][round]) && counts(leader[round]))
        logs.push_back(log_ratio(laps_[i][round].us, leader[round].us));
    }
    return logs;
  }

  void run_round(int round, bool timed) {
    const std::vector<std::size_t> order = running();
    for (std::size_t turn = 0; turn < order.size(); ++turn) {
      const std::size_t i = order[(turn + static_cast<std::size_t>(round)) % order.size()];
      try {
        const Lap lap = rig_.time(*runners_[i].variant, launches_for(runners_[i].estimate_us));
        if (!timed) continue;
        laps_[i].push_back(lap);
        ++result_.runs;
        result_.spoiled_runs += lap.clean ? 0 : 1;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::bad_variant) throw;
        result_.placings[i] = {.finished = false, .failure = error.what()};
      }
    }
  }

  void elect_leader() {
    for (const std::size_t i : running()) {
      const std::vector<double> logs = logs_over_leader(i);
      if (!result_.placings[leader_].finished || (!logs.empty() && median(logs) < 0)) leader_ = i;
    }
  }

  void judge() {
    elect_leader();
    settled_ = true;
    for (const std::size_t i : running()) {
      const std::vector<double> logs = logs_over_leader(i);
      if (is_slower(logs)) {
        result_.placings[i].finished = std::ranges::count(rules_.kept, i) != 0;
      } else if (std::ssize(logs) < rules_.timed_runs || doubt(logs) > tie_doubt) {
        settled_ = false;
      }
    }
  }

  void place(std::size_t i) {
    const std::vector<double> counted = times(i);
    if (counted.empty()) return;
    Placing& placing = result_.placings[i];
    placing.median_us = median(counted);
    placing.spread = placing.median_us > 0 ? interquartile_range(counted) / placing.median_us : 0;
    const std::vector<double> logs = logs_over_leader(i);
    const std::vector<double> leaders = times(leader_);
    if (!logs.empty()) {
      placing.ratio = std::exp(median(logs));
    } else if (!leaders.empty()) {
      placing.ratio = std::exp(log_ratio(placing.median_us, median(leaders)));
    }
  }

  Rig& rig_;
  std::span<const Runner> runners_;
  RaceRules rules_;
  std::vector<std::vector<Lap>> laps_;  // of each runner, by round
  std::size_t leader_ = 0;
  bool settled_ = false;
  RaceResult result_;
};

}  // namespace

RaceResult race(Rig& rig, std::span<const Runner> runners, const RaceRules& rules) {
  return Race(rig, runners, rules).run();
}

}  // namespace kiln::detail
