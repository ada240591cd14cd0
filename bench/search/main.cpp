// The program behind `bench/run search`.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>

#include "bench/command.hpp"
#include "jit/search/search.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/error.hpp"
#include "kiln/replay.hpp"

namespace kiln::bench {
namespace {

using Json = nlohmann::ordered_json;

struct Case {
  std::string name;
  std::function<Json()> run;
};

std::vector<Recording> read_folder(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    std::string file = entry.path();
    const std::string_view plain =
        std::string_view(file).substr(0, file.size() - (file.ends_with(".gz") ? 3 : 0));
    if (plain.ends_with(".csv") || plain.ends_with(".json")) files.push_back(std::move(file));
  }
  if (files.empty())
    throw Error(ErrorKind::invalid_input, folder + " is no folder with .csv or .json recordings");
  std::ranges::sort(files);
  std::vector<Recording> recordings;
  for (const std::string& file : files) {
    recordings.push_back(read_recording(file));
    recordings.back().name = std::filesystem::path(file).filename();
  }
  return recordings;
}

// Files are named KERNEL-DEVICE.
std::vector<Recording> siblings_of(const Recording& recording, const std::vector<Recording>& all) {
  const auto kernel = [](const Recording& other) { return other.name.substr(0, other.name.find('-')); };
  std::vector<Recording> siblings;
  std::ranges::copy_if(all, std::back_inserter(siblings), [&](const Recording& other) {
    return &other != &recording && kernel(other) == kernel(recording);
  });
  return siblings;
}

// The exact mean of drawing `trials` rows at random.
double expected_at_random(const Recording& recording, int trials) {
  std::vector<double> times;
  for (const RecordedTrial& trial : recording.trials) {
    if (trial.value) times.push_back(*trial.value);
  }
  std::ranges::sort(times);
  double mean = 0;
  double none_better = 1;
  for (std::size_t rank = 0; rank < times.size(); ++rank) {
    const double drawn = std::min(1.0, trials / static_cast<double>(recording.trials.size() - rank));
    mean += none_better * drawn * times[0] / times[rank];
    none_better *= 1 - drawn;
  }
  return mean;
}

Json replay_all(const std::vector<Recording>& recordings, ReplayOptions options, bool with_priors) {
  Json each = Json::object();
  double sum = 0;
  double least_lead = 1;
  for (const Recording& recording : recordings) {
    if (with_priors) options.priors = siblings_of(recording, recordings);
    const double fraction = replay(recording, options).fraction_of_optimum;
    each[recording.name] = fraction;
    sum += fraction;
    least_lead = std::min(least_lead, fraction - expected_at_random(recording, options.trials));
  }
  return {{"fraction_of_optimum", sum / static_cast<double>(recordings.size())},
          {"least_lead_over_random", least_lead},
          {"recordings", each}};
}

// The slowest of the choices within 5% of the given trial, in a rough bowl over axes of ten values.
Json time_choice(int axes, int trials, std::int64_t one_in) {
  Family family{.fits = [=](const Point& point, std::int64_t, const DeviceLimits&) {
    std::int64_t number = 0;
    for (const std::int64_t value : point) number = number * 31 + value;
    return number % one_in == 0;
  }};
  for (int axis = 0; axis < axes; ++axis)
    family.axes.push_back({std::to_string(axis), {1, 2, 3, 4, 6, 8, 12, 16, 24, 32}});
  const detail::Space space({&family, 1}, 1, {});
  detail::Search search(space, {});
  double slowest_s = 0;
  for (int trial = 0; trial < trials + trials / 20; ++trial) {
    const detail::Stopwatch clock;
    const Candidate next = search.propose().value();
    if (trial >= trials - trials / 20) slowest_s = std::max(slowest_s, clock.seconds());
    double time = 1;
    for (const std::int64_t value : next.point)
      time += std::abs(std::log(static_cast<double>(value) / 6)) + std::sin(time) / 4;
    search.report(next, time);
  }
  return {{"ours_us", slowest_s * 1e6}, {"peer", nullptr}, {"peer_us", nullptr}, {"limit_us", nullptr}};
}

std::vector<Case> cases_of(const std::vector<Recording>& recordings, const Settings& settings) {
  std::vector<Case> cases;
  const auto add_replay = [&](const std::string& strategy, int trials, bool with_priors) {
    const ReplayOptions options{.trials = trials, .seeds = settings.seeds, .strategy = strategy};
    if (recordings.empty()) return;
    cases.push_back({fmt::format("{} trials={}{}", strategy, trials, with_priors ? " priors" : ""),
                     [=, &recordings] { return replay_all(recordings, options, with_priors); }});
  };
  for (const std::string& strategy : strategy_names()) {
    for (const int trials : {20, 50, 100}) add_replay(strategy, trials, false);
  }
  add_replay("bayesian", 20, true);
  cases.push_back({"choose points=1e5 trials=100", [] { return time_choice(5, 100, 1); }});
  cases.push_back({"choose points=1e9 trials=100", [] { return time_choice(9, 100, 1); }});
  cases.push_back({"choose points=1e9 fitting=1e5 trials=100", [] { return time_choice(9, 100, 10007); }});
  cases.push_back({"choose points=1e9 trials=2000", [] { return time_choice(9, 2000, 1); }});
  return cases;
}

std::string line_of(const Json& row) {
  const std::string name = row["case"];
  if (row.contains("ours_us"))
    return fmt::format("{:<42}{:.2f} ms\n", name, row["ours_us"].get<double>() / 1000);
  return fmt::format("{:<42}{:.4f} of the optimum; {:+.3f} on random search at the least\n", name,
                     row["fraction_of_optimum"].get<double>(), row["least_lead_over_random"].get<double>());
}

std::string benchmark_search(const Settings& settings) {
  const std::vector<Recording> recordings =
      settings.recordings.empty() ? std::vector<Recording>() : read_folder(settings.recordings);
  Json rows = Json::array();
  std::string text;
  for (const Case& one : cases_of(recordings, settings)) {
    if (!has_words(one.name, settings.filter)) continue;
    rows.push_back(Json::object({{"case", one.name}}));
    if (!settings.list) rows.back().update(one.run());
    text += settings.list ? one.name + "\n" : line_of(rows.back());
  }
  if (rows.empty()) refuse_filter(settings);
  if (recordings.empty() && !settings.list)
    text += "\nTo compare the strategies too, give --recordings FOLDER.\n";
  return settings.json ? rows.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : text;
}

}  // namespace
}  // namespace kiln::bench

int main(int argc, char** argv) {
  return kiln::bench::run_command(argc, argv, kiln::bench::benchmark_search);
}
