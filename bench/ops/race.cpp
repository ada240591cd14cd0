#include "bench/ops/race.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jit/support/stopwatch.hpp"
#include "kiln/error.hpp"

namespace kiln::bench::ops {
namespace {

// All sides compute in F32, and differ in the order of their sums and in how they approximate functions.
constexpr double max_nmse = 1e-10;
constexpr double max_error = 1e-3;  // of a value's magnitude plus the root mean square of all

constexpr std::size_t least_rounds = 7;
constexpr double race_seconds = 0.8;
constexpr double turn_seconds = 1e-3;
constexpr double warms_itself_seconds = 0.02;
constexpr double hopeless = 1.5;  // times the fastest peer's time

double seconds_for(const Entrant& entrant, int launches) {
  const detail::Stopwatch clock;
  for (int launch = 0; launch < launches; ++launch) entrant.run();
  return clock.seconds() / launches;
}

struct Runner {
  const Entrant* entrant;
  std::vector<double> times = {};

  [[nodiscard]] double best() const { return std::ranges::min(times); }

  [[nodiscard]] double median_us() const {
    std::vector<double> sorted = times;
    std::ranges::sort(sorted);
    return 5e5 * (sorted[sorted.size() / 2] + sorted[(sorted.size() - 1) / 2]);
  }

  // An untimed launch first brings back into cache what the others have pushed out.
  void take_turn() {
    const double expected = times.empty() ? seconds_for(*entrant, 1) : best();
    if (expected < warms_itself_seconds) entrant->run();
    times.push_back(
        seconds_for(*entrant, static_cast<int>(std::ceil(turn_seconds / std::max(expected, 1e-8)))));
  }
};

}  // namespace

void check_agreement(const Lineup& lineup, const std::string& name) {
  lineup.ours.run();
  const std::vector<float> ours = lineup.ours.output();
  for (const Entrant& peer : lineup.peers) {
    peer.run();
    const std::vector<float> theirs = peer.output();
    double squares = 0;
    for (const double value : theirs) squares += value * value;
    const double rms = std::sqrt(squares / static_cast<double>(theirs.size()));
    double errors = ours.size() == theirs.size() ? 0 : HUGE_VAL;
    double worst = 0;
    for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
      const double error = static_cast<double>(ours[i]) - theirs[i];
      errors += error * error;
      worst = std::max(worst, std::abs(error) / (std::abs(theirs[i]) + rms));
    }
    if (errors <= max_nmse * squares && worst <= max_error) continue;  // NaN fails
    throw Error(ErrorKind::failed,
                fmt::format("{}: {} disagrees with {} (NMSE {:.2g}, worst relative error {:.2g})", name,
                            lineup.ours.name, peer.name, errors / squares, worst));
  }
}

// Entrants take turns, so that drift meets all alike.
void race(const Lineup& lineup, Outcome& outcome) {
  Runner ours{&lineup.ours};
  std::vector<Runner> peers;
  peers.reserve(lineup.peers.size());
  for (const Entrant& peer : lineup.peers) peers.push_back({&peer});
  const detail::Stopwatch clock;
  for (std::size_t round = 1; round <= least_rounds || clock.seconds() < race_seconds; ++round) {
    ours.take_turn();
    for (Runner& peer : peers) peer.take_turn();
    if (round != 4) continue;
    const double fastest = std::ranges::min(peers, {}, &Runner::best).best();
    std::erase_if(peers, [&](const Runner& peer) { return peer.best() > hopeless * fastest; });
  }
  const Runner fastest = std::ranges::min(peers, {}, &Runner::median_us);
  outcome.variant = lineup.ours.name;
  outcome.ours_us = ours.median_us();
  outcome.peer = fastest.entrant->name;
  outcome.peer_us = fastest.median_us();
  outcome.flops = lineup.flops;
  outcome.bytes = lineup.bytes;
}

}  // namespace kiln::bench::ops
