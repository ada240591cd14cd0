#include "bench/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "kiln/request.hpp"

namespace kiln::bench {
namespace {

double ratio_of(const Outcome& outcome) { return outcome.peer_us / outcome.ours_us; }

std::string summary_line(const std::string& label, const std::vector<Outcome>& outcomes) {
  if (outcomes.empty()) return "";
  double logs = 0;
  for (const Outcome& outcome : outcomes) logs += std::log(ratio_of(outcome));
  return fmt::format("  {:<17} {:5.2f}x over {} cases, lowest {:.2f}x\n", label,
                     std::exp(logs / static_cast<double>(outcomes.size())), outcomes.size(),
                     ratio_of(std::ranges::min(outcomes, {}, ratio_of)));
}

// By batch size and thread count, then by the groups that have a target.
std::string summary(const std::vector<Outcome>& outcomes) {
  std::map<std::pair<std::int64_t, int>, std::vector<Outcome>> products;
  std::vector<Outcome> single;
  std::vector<Outcome> batched;
  std::vector<Outcome> operations;
  std::map<std::string, std::vector<Outcome>> general;
  for (const Outcome& outcome : outcomes) {
    const Case& work = outcome.work;
    if (work.op != Operation::matmul) {
      (work.op == Operation::general ? general[work.general] : operations).push_back(outcome);
      continue;
    }
    products[{work.m, work.threads}].push_back(outcome);
    if (work.m == 1) single.push_back(outcome);
    if (work.m >= 4 && !find_format(work.quant).element) batched.push_back(outcome);
  }
  std::string text = "Geometric mean of the peer's time over kiln's:\n";
  for (const auto& [key, group] : products)
    text += summary_line(fmt::format("m={} t={}", key.first, key.second), group);
  for (const auto& [name, group] : general) text += summary_line(name, group);
  return text + summary_line("m=1", single) + summary_line("m>=4, quantized", batched) +
         summary_line("operations", operations) + summary_line("all", outcomes);
}

std::string rates_line(int threads, const Rates& rates) {
  std::string line = fmt::format("Limits at t={}: {:.1f} GB/s", threads, rates.bytes / 1e3);
  if (rates.f32 > 0)
    line += fmt::format(", {:.0f} GFLOP/s in F32, {:.0f} GOP/s in int8", rates.f32 / 1e3, rates.int8 / 1e3);
  return line + "\n";
}

}  // namespace

std::string as_table(const std::vector<Outcome>& outcomes, const std::string& processor,
                     const RatesByThreads& rates) {
  std::size_t width = 0;
  for (const Outcome& outcome : outcomes) width = std::max(width, name_of(outcome.work).size());
  std::string table = fmt::format("{:<{}} {:>10} {:>10} {:>7} {:>9}  {}\n", "case", width, "kiln µs",
                                  "peer µs", "ratio", "of limit", "peer");
  for (const Outcome& outcome : outcomes) {
    table += fmt::format("{:<{}} {:10.1f} {:10.1f} {:6.2f}x {:8.0f}%  {}", name_of(outcome.work), width,
                         outcome.ours_us, outcome.peer_us, ratio_of(outcome),
                         100 * outcome.limit_us / outcome.ours_us, outcome.peer);
    table += outcome.in_place_us ? fmt::format("; kiln in place {:.1f} µs\n", *outcome.in_place_us) : "\n";
  }
  table += "\nProcessor: " + processor + "\n";
  for (const auto& [threads, highest] : rates) table += rates_line(threads, highest);
  return table + summary(outcomes);
}

std::string as_json(const std::vector<Outcome>& outcomes, const std::string& processor) {
  auto list = nlohmann::ordered_json::array();
  for (const Outcome& outcome : outcomes) {
    list.push_back({{"case", name_of(outcome.work)},
                    {"ours_us", outcome.ours_us},
                    {"peer", outcome.peer},
                    {"peer_us", outcome.peer_us},
                    {"limit_us", outcome.limit_us},
                    {"variant", outcome.variant},
                    {"processor", processor}});
    if (outcome.in_place_us) list.back()["in_place_us"] = *outcome.in_place_us;
  }
  return list.dump(2) + "\n";
}

}  // namespace kiln::bench
