// The program behind bench/run opencl: F32 products beside CLBlast, on opencl:0.
#include <fmt/core.h>

#include <array>
#include <iostream>

#include "bench/command.hpp"
#include "bench/opencl/clblast.hpp"
#include "bench/ops/report.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/request.hpp"

namespace kiln::bench::opencl {
namespace {

constexpr double default_budget_s = 30;

constexpr auto products = std::to_array<Product>({{1, 4096, 4096},
                                                  {1, 1536, 8960},
                                                  {1, 8960, 1536},
                                                  {128, 2048, 2048},
                                                  {512, 512, 512},
                                                  {1024, 1024, 1024}});

Options options_for(const Settings& settings) {
  Options options{.device = "opencl:0",
                  .cache = settings.cache,
                  .budget_s = settings.budget_s.value_or(default_budget_s)};
  // Kept apart, or a later run would take these winners as they are.
  if (settings.budget_s && !settings.cache.empty()) options.cache = settings.cache + "-by-budget";
  options.log = [](LogLevel level, const std::string& message) {
    if (level == LogLevel::warning) std::cerr << "warning: " << message << '\n';
  };
  return options;
}

Buffer copy_of(const Tuner& tuner, const ops::Floats& values) {
  Buffer buffer = tuner.allocate(values.span().size_bytes());
  buffer.write(values.data(), buffer.size());
  return buffer;
}

// Each launch of either side is waited for, and the host's clock times both.
ops::Lineup enter(Tuner& tuner, ClBlast& peer, Product size) {
  const auto m = static_cast<i64>(size.m);
  const auto n = static_cast<i64>(size.n);
  const auto k = static_cast<i64>(size.k);
  const ops::Floats x = ops::Floats::random(m * k, 1);
  const ops::Floats weights = ops::Floats::random(n * k, 2);
  const Prepared<MatMulSignature> matmul(
      tuner.prepare(make_task({"matmul", "f32", {{"m", m}, {"n", n}, {"k", k}, {"precision", "exact"}}})),
      {.m = m, .n = n, .k = k, .precision = Precision::exact});
  const Buffer y = copy_of(tuner, ops::Floats(m * n));
  const auto run = [=, a = copy_of(tuner, x), b = copy_of(tuner, weights)] {
    matmul({.m = m, .weights = b.data(), .x = a.data(), .y = y.data()});
    y.read(nullptr, 0);
  };
  const auto output = [y] {
    std::vector<float> values(y.size() / sizeof(float));
    y.read(values.data(), y.size());
    return values;
  };
  return {.ours = {ops::winner_of(matmul), run, output}, .peers = {peer.entrant(size, x, weights, m == 1)}};
}

std::string run_cases(const Settings& settings) {
  Tuner tuner(options_for(settings));
  const int units = tuner.limits().compute_units;
  const auto name_of = [&](Product size) {
    return fmt::format("f32 m={} n={} k={} t={}", size.m, size.n, size.k, units);
  };
  std::vector<Product> chosen;
  std::string names;
  for (const Product size : products) {
    if (!has_words(name_of(size), settings.filter)) continue;
    chosen.push_back(size);
    names += name_of(size) + "\n";
  }
  if (chosen.empty()) refuse_filter(settings);
  if (settings.list) return names;

  ClBlast peer(cl::detect_devices().front());
  std::vector<ops::Outcome> outcomes;
  for (const Product size : chosen) {
    ops::Outcome& outcome =
        outcomes.emplace_back(ops::Outcome{name_of(size), size.m == 1 ? "matrix-vector" : "matmul", units});
    std::cerr << fmt::format("[{}/{}] {}\n", outcomes.size(), chosen.size(), outcome.name);
    const ops::Lineup lineup = enter(tuner, peer, size);
    ops::check_agreement(lineup, outcome.name);
    ops::race(lineup, outcome);
  }
  const std::string& device = tuner.device().name;
  return settings.json ? ops::as_json(outcomes, device)
                       : ops::as_table(outcomes) + "Device: " + device + "\n";
}

}  // namespace
}  // namespace kiln::bench::opencl

int main(int argc, char** argv) {
  return kiln::bench::run_command(argc, argv, kiln::bench::opencl::run_cases);
}
