// The program behind bench/run compile and trust.
#include <fmt/core.h>

#include <iostream>

#include "bench/tuning/benchmarks.hpp"

namespace kiln::bench {
namespace {

std::string run_tuning_cases(const Settings& settings) {
  std::vector<TuningCase> cases = settings.benchmark == "compile" ? compile_cases() : trust_cases();
  std::erase_if(cases, [&](const TuningCase& work) { return !has_words(work.name, settings.filter); });
  if (cases.empty()) refuse_filter(settings);
  std::string names;
  for (const TuningCase& work : cases) names += work.name + "\n";
  if (settings.list) return names;

  std::string table =
      fmt::format("{:<36} {:>11} {:>11} {:>7}  peer\n", "case", "kiln µs", "peer µs", "ratio");
  auto list = nlohmann::ordered_json::array();
  for (const TuningCase& work : cases) {
    std::cerr << fmt::format("[{}/{}] {}\n", list.size() + 1, cases.size(), work.name);
    const Row row = work.run(settings);
    table += fmt::format("{:<36} {:11.1f} {:11.1f} {:6.2f}x  {}; {}\n", work.name, row.ours_us, row.peer_us,
                         row.peer_us / row.ours_us, row.peer, row.remark);
    list.push_back({{"case", work.name},
                    {"ours_us", row.ours_us},
                    {"peer", row.peer},
                    {"peer_us", row.peer_us},
                    {"limit_us", nullptr}});
    list.back().update(row.more);
  }
  return settings.json ? list.dump(2) + "\n" : table;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  return kiln::bench::run_command(argc, argv, kiln::bench::run_tuning_cases);
}
