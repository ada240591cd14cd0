#include "bench/gpu/targets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kiln::bench {
namespace {

constexpr double large_matrix_bytes = 32e6;

std::string target_line(const char* what, const std::vector<double>& values, double target, bool is_ceiling) {
  const std::string start = fmt::format("  {}, at {} {:.2f}: ", what, is_ceiling ? "most" : "least", target);
  if (values.empty()) return start + "no such case ran\n";
  double logs = 0;
  for (const double value : values) logs += std::log(value);
  const double mean = std::exp(logs / static_cast<double>(values.size()));
  const auto meets = [&](double value) { return is_ceiling ? value <= target : value >= target; };
  return start + fmt::format("{}, with {:.2f} (worst {:.2f}; {} of {} cases meet it)\n",
                             meets(mean) ? "met" : "missed", mean,
                             is_ceiling ? std::ranges::max(values) : std::ranges::min(values),
                             std::ranges::count_if(values, meets), values.size());
}

}  // namespace

std::string gpu_targets(const std::vector<Outcome>& outcomes, double copy_rate) {
  std::vector<double> speedups;
  std::vector<double> shares;
  std::vector<double> batch_costs;
  for (const Outcome& single : outcomes) {
    if (single.work.op != Operation::matmul || single.work.m != 1) continue;
    speedups.push_back(single.peer_us / single.ours_us);
    if (single.bytes >= large_matrix_bytes && copy_rate > 0)
      shares.push_back(single.bytes / single.ours_us / copy_rate);
    Case batch = single.work;
    batch.m = 8;
    if (const auto found = std::ranges::find(outcomes, batch, &Outcome::work); found != outcomes.end())
      batch_costs.push_back(found->ours_us / single.ours_us);
  }
  return "Targets, as geometric means:\n" +
         target_line("The peer's time over kiln's at m=1", speedups, 1.25, false) +
         target_line("The share of copy bandwidth at m=1, from 32 MB", shares, 0.85, false) +
         target_line("The time at m=8 over that at m=1", batch_costs, 1.3, true);
}

}  // namespace kiln::bench
