#include "bench/ops/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace kiln::bench::ops {
namespace {

std::string summary(const std::vector<Outcome>& outcomes) {
  std::map<std::string, std::vector<double>> groups;
  for (const Outcome& outcome : outcomes)
    groups[fmt::format("{} t={}", outcome.group, outcome.threads)].push_back(outcome.peer_us /
                                                                             outcome.ours_us);
  std::string text = "\nGeometric mean of the peer's time over kiln's:\n";
  for (const auto& [label, ratios] : groups) {
    double logs = 0;
    for (const double ratio : ratios) logs += std::log(ratio);
    text += fmt::format("  {:<24} {:5.2f}x over {} cases, lowest {:.2f}x\n", label,
                        std::exp(logs / static_cast<double>(ratios.size())), ratios.size(),
                        std::ranges::min(ratios));
  }
  return text;
}

}  // namespace

std::string as_table(const std::vector<Outcome>& outcomes) {
  std::size_t width = 0;
  for (const Outcome& outcome : outcomes) width = std::max(width, outcome.name.size());
  std::string table = fmt::format("{:<{}} {:>10} {:>10} {:>7} {:>9}  peer\n", "case", width, "kiln µs",
                                  "peer µs", "ratio", "of limit");
  for (const Outcome& outcome : outcomes) {
    const std::string share =
        outcome.limit_us ? fmt::format("{:.0f}%", 100 * *outcome.limit_us / outcome.ours_us) : "";
    table +=
        fmt::format("{:<{}} {:10.2f} {:10.2f} {:6.2f}x {:>9}  {}\n", outcome.name, width, outcome.ours_us,
                    outcome.peer_us, outcome.peer_us / outcome.ours_us, share, outcome.peer);
  }
  return table + summary(outcomes);
}

std::string as_json(const std::vector<Outcome>& outcomes, const std::string& processor) {
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Outcome& outcome : outcomes) {
    list.push_back({{"case", outcome.name},
                    {"ours_us", outcome.ours_us},
                    {"peer", outcome.peer},
                    {"peer_us", outcome.peer_us},
                    {"limit_us", outcome.limit_us ? Json(*outcome.limit_us) : Json()},
                    {"variant", outcome.variant},
                    {"processor", processor}});
  }
  return list.dump(2) + "\n";
}

}  // namespace kiln::bench::ops
