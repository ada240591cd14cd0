// The program behind `bench/run launch`.
#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/launch/figures.hpp"
#include "jit/compile/scratch.hpp"
#include "jit/support/machine.hpp"
#include "kiln/process.hpp"

namespace kiln::bench {
namespace {

std::string run_cases(const Settings& settings) {
  const detail::ScratchFolder folder;
  std::vector<Overhead> cases = launch_cases(settings, folder.path());
  std::ranges::move(prepare_cases(folder.path()), std::back_inserter(cases));
  std::ranges::move(export_cases(folder.path()), std::back_inserter(cases));
  std::erase_if(cases, [&](const Overhead& each) { return !has_words(each.name, settings.filter); });
  if (cases.empty()) refuse_filter(settings);

  std::string names;
  std::string table =
      fmt::format("{:<36} {:>10} {:>10} {:>12}  {}\n", "case", "kiln µs", "target µs", "peer µs", "peer");
  auto list = nlohmann::ordered_json::array();
  for (const auto& [name, measure] : cases) {
    names += name + "\n";
    if (settings.list) continue;
    std::cerr << fmt::format("[{}/{}] {}\n", list.size() + 1, cases.size(), name);
    const Figure figure = measure();
    table += fmt::format("{:<36} {:10.3f} {:10.3f} {:12.3f}  {}\n", name, figure.ours_us, figure.target_us,
                         figure.peer_us, figure.peer);
    list.push_back({{"case", name},
                    {"ours_us", figure.ours_us},
                    {"peer", figure.peer},
                    {"peer_us", figure.peer_us},
                    {"limit_us", nullptr},
                    {"target_us", figure.target_us},
                    {"processor", detail::cpu_name()}});
  }
  if (settings.list) return names;
  return settings.json ? list.dump(2) + "\n" : table + "\nProcessor: " + detail::cpu_name() + "\n";
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  namespace bench = kiln::bench;
  kiln::serve_if_worker(argc, argv);
  if (argc == 5 && std::string_view(argv[1]) == bench::prepare_flag)
    return bench::time_prepare(argv[2], argv[3], argv[4]);
  return bench::run_command(argc, argv, bench::run_cases);
}
