#include "jit/measure/timing.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "jit/measure/statistics.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr double run_us = 1500;
constexpr double most_launches = 128;
constexpr double least_time_us = 1e-3;

constexpr double trial_limit_us = 60'000;
constexpr std::size_t least_runs = 4;
constexpr std::size_t most_runs = 10;
constexpr std::size_t most_tries = 24;
constexpr double wanted_doubt = 0.02;
constexpr double clearly_slower = 1.25;  // in each of two runs
constexpr double far_slower = 3;         // in one

// Only clean runs count. `logs` are those of their times over the leader's, or of the times themselves.
struct Runs {
  std::vector<double> all;
  std::vector<double> clean;
  std::vector<double> logs;

  [[nodiscard]] bool are_enough(bool against_leader) const {
    if (logs.empty()) return false;
    if (against_leader && std::ranges::min(logs) > std::log(logs.size() == 1 ? far_slower : clearly_slower))
      return true;
    return logs.size() >= most_runs || (logs.size() >= least_runs && doubt(logs) <= wanted_doubt);
  }
};

// A leader that fails now is not this variant's fault; the final race will find it out.
std::optional<Lap> lap_of_leader(Rig& rig, const Runner& leader) {
  try {
    return rig.time(*leader.variant, launches_for(leader.estimate_us));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_variant) throw;
    return std::nullopt;
  }
}

}  // namespace

int launches_for(double launch_us) {
  return static_cast<int>(
      std::clamp(std::ceil(run_us / std::max(launch_us, least_time_us)), 1.0, most_launches));
}

double run_seconds(double launch_us) { return launches_for(launch_us) * launch_us / 1e6; }

double log_ratio(double time_us, double other_us) {
  return std::log(std::max(time_us, least_time_us) / std::max(other_us, least_time_us));
}

TrialTime time_trial(Rig& rig, const Runnable& variant, std::optional<Runner> leader) {
  const Lap warm_up = rig.time(variant, 1);
  if (warm_up.us > trial_limit_us) return {warm_up.us, {}, !warm_up.clean};
  if (leader && leader->estimate_us > trial_limit_us) leader.reset();
  Runs runs;
  double best = warm_up.us;
  double spent = 0;
  while (runs.all.size() < most_tries && spent < trial_limit_us && !runs.are_enough(leader.has_value())) {
    const int launches = launches_for(best);
    const Lap lap = rig.time(variant, launches);
    spent += lap.us * launches;
    best = std::min(best, lap.us);
    runs.all.push_back(lap.us);
    if (!lap.clean) continue;
    runs.clean.push_back(lap.us);
    const std::optional<Lap> beside = leader ? lap_of_leader(rig, *leader) : Lap{1};
    if (!beside) {
      leader.reset();
      runs.logs.clear();
    } else if (beside->clean) {
      runs.logs.push_back(log_ratio(lap.us, beside->us));
    }
  }
  if (runs.clean.empty()) return {best, {}, true};
  TrialTime time{median(runs.clean)};
  if (leader && !runs.logs.empty()) time.ratio = std::exp(median(runs.logs));
  return time;
}

}  // namespace kiln::detail
