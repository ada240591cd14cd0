// The first `prepare` of a new process, with the making of its task, where nothing is yet loaded or
// remembered.
#include <fmt/core.h>

#include <filesystem>

#include "bench/launch/figures.hpp"
#include "jit/cache/store.hpp"
#include "jit/compile/process.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/kiln.hpp"

namespace kiln::bench {
namespace {

constexpr int processes = 21;
constexpr int many_records = 10'000;

double first_prepare_us(const std::string& cache, const std::string& mode, int batch) {
  const detail::Outcome outcome = detail::run_process(
      {"/proc/self/exe", prepare_flag, cache, mode, std::to_string(batch)}, {}, std::chrono::minutes(5));
  if (!outcome.succeeded) throw Error(ErrorKind::failed, "a timed process failed: " + outcome.output);
  return std::stod(outcome.output);
}

// The medians of two kinds of process, which take turns.
std::pair<double, double> alternate(const std::function<double()>& first,
                                    const std::function<double()>& second) {
  std::vector<double> firsts;
  std::vector<double> seconds;
  for (int run = 0; run < processes; ++run) {
    firsts.push_back(first());
    seconds.push_back(second());
  }
  return {median(firsts), median(seconds)};
}

Figure beside_tuning(const std::string& cache, const std::string& mode, int batch, double target_us) {
  const double tuning_us = first_prepare_us(cache + (mode == "warm" ? "" : "-peer"), "cold", batch);
  std::vector<double> times(processes);
  std::ranges::generate(times, [&] { return first_prepare_us(cache, mode, batch); });
  return {median(times), "an empty cache, one trial a bucket", tuning_us, target_us};
}

// The others are of the same operation and type, so they lie as near to the one wanted as records can.
Figure among_many(const std::string& few, const std::string& many) {
  first_prepare_us(few, "cold", 1);
  std::filesystem::copy(few, many, std::filesystem::copy_options::recursive);
  detail::Store store(many, [](const std::string& why) { throw Error(ErrorKind::failed, why); });
  detail::Record record = store.find_record(store.keys().at(0)).value();
  for (std::int64_t other = 1; other < many_records; ++other) {
    record.key.shape.at(0).value = 8192 + other;
    store.put_record(record);
  }
  const auto [many_us, few_us] = alternate([&] { return first_prepare_us(many, "warm", 1); },
                                           [&] { return first_prepare_us(few, "warm", 1); });
  return {many_us, "a cache of one record", few_us, 2 * few_us};
}

}  // namespace

int time_prepare(const std::string& cache, const std::string& mode, const std::string& batch) {
  Options options{.device = "cpu", .cache = cache, .background = mode == "background"};
  if (mode == "cold") options.trials = 1;
  Tuner tuner(options);
  const detail::Stopwatch clock;
  const auto matmul = tuner.prepare<MatMul<Q4K>>({.m = {1, std::stoll(batch)}, .n = 4096, .k = 4096});
  fmt::print("{}\n", clock.seconds() * 1e6);
  const Origin expected = mode == "cold"   ? Origin::tuned
                          : mode == "warm" ? Origin::cache
                                           : Origin::default_variant;
  return matmul.results().back().source == expected ? 0 : 1;
}

std::vector<Overhead> prepare_cases(const std::string& folder) {
  return {
      {"prepare warm", [=] { return beside_tuning(folder + "/one", "warm", 1, 2000); }},
      {"prepare warm m=1..512", [=] { return beside_tuning(folder + "/range", "warm", 512, 2000); }},
      {"prepare warm 10000 records", [=] { return among_many(folder + "/few", folder + "/many"); }},
      {"prepare background", [=] { return beside_tuning(folder + "/background", "background", 1, 10'000); }},
      {"prepare background m=1..512",
       [=] { return beside_tuning(folder + "/background-range", "background", 512, 10'000); }}};
}

}  // namespace kiln::bench
