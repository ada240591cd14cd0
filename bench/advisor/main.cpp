// The program behind `bench/run advisor`.
#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "bench/advisor/figures.hpp"

namespace kiln::bench {
namespace {

struct Part {
  const char* name;
  Figures (*measure)(const Settings&);
};

constexpr auto parts = std::to_array<Part>(
    {{"gpu", gpu_figures}, {"time", time_figures}, {"cpu", cpu_figures}, {"kernel", kernel_figures}});

std::string target_of(const Figure& figure) {
  if (figure.least && figure.most) return fmt::format("{} to {}", *figure.least, *figure.most);
  if (figure.least) return fmt::format("at least {}", *figure.least);
  return figure.most ? fmt::format("at most {}", *figure.most) : "";
}

std::string measure_parts(const Settings& settings) {
  std::string text;
  auto list = nlohmann::ordered_json::array();
  for (const Part& part : parts) {
    if (!has_words(part.name, settings.filter)) continue;
    if (settings.list) text += std::string(part.name) + "\n";
    for (const Figure& figure : settings.list ? Figures() : part.measure(settings)) {
      const std::string name = fmt::format("{} {}", part.name, figure.name);
      const bool met = figure.value >= figure.least.value_or(figure.value) &&
                       figure.value <= figure.most.value_or(figure.value);
      text += fmt::format("{:<52} {:>8.2f} {:<3} {}{}\n", name, figure.value, figure.unit, target_of(figure),
                          met ? "" : ": missed");
      list.push_back({{"case", name},
                      {"value", figure.value},
                      {"unit", figure.unit},
                      {"target", target_of(figure)},
                      {"met", met}});
    }
  }
  if (text.empty()) refuse_filter(settings);
  return settings.json ? list.dump(2) + "\n" : text;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) { return kiln::bench::run_command(argc, argv, kiln::bench::measure_parts); }
