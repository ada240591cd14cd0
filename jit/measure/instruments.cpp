#include "jit/measure/instruments.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "jit/device/cpu/probe.hpp"
#include "jit/measure/gate.hpp"
#include "jit/measure/timing.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/error.hpp"
#include "kiln/openmp.hpp"

namespace kiln::detail {
namespace {

constexpr double longest_routine_window_s = 0.02;
constexpr double stuck_counter_s = 1;

}  // namespace

Instruments::Instruments(const Options& options, Device& device)
    : options_(options), device_(device), objective_(options) {
  if (!options.tune || objective_.name != "energy") return;
  try {
    if (sensors() == nullptr) throw Error(ErrorKind::unavailable, "it has no energy counter");
    sensors()->joules();
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("cannot measure energy on {}: {}. Choose another objective",
                                          device.info().id, error.what()));
  }
}

Sensors* Instruments::sensors() {
  if (!sensors_) sensors_ = open_sensors(device_.info());
  return sensors_->get();
}

// The counter moves in steps, so the window starts and ends on one. Power times the launch's own time leaves
// out the pauses between runs.
double Instruments::joules_per_launch(const Subject& subject) {
  const double time_us = subject.time_us.value_or(0);
  const auto run_until_step = [&] {
    const Stopwatch clock;
    const double before = sensors()->joules();
    do {
      subject.launch(launches_for(time_us));
      if (const double now = sensors()->joules(); now > before) return now;
    } while (clock.seconds() < stuck_counter_s);
    throw Error(ErrorKind::unavailable, "its energy counter does not move");
  };
  const double first = run_until_step();
  const Stopwatch clock;
  double last = run_until_step();
  while (clock.seconds() < sensors()->energy_window_s()) last = run_until_step();
  return (last - first) / clock.seconds() * time_us / 1e6;
}

std::optional<double> Instruments::energy_if_readable(const Subject& subject, bool thorough) {
  if (!has_energy_ || sensors() == nullptr) return std::nullopt;
  const double window_s = std::max(sensors()->energy_window_s(), subject.time_us.value_or(0) / 1e6);
  if (!thorough && window_s > longest_routine_window_s) return std::nullopt;
  try {
    return joules_per_launch(subject);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    has_energy_ = false;
    return std::nullopt;
  }
}

double Instruments::score(const Subject& subject) {
  if (objective_.name == "time") return subject.time_us.value_or(0);
  if (objective_.name == "error") return subject.nmse;
  if (objective_.name == "energy") {
    try {
      return joules_per_launch(subject);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable) throw;
      throw Error(ErrorKind::failed,
                  fmt::format("cannot measure energy on {}: {}", device_.info().id, error.what()));
    }
  }
  const auto meter = std::ranges::find(options_.meters, objective_.name, &Meter::name);
  const double value = (*meter)->measure(subject);
  if (std::isfinite(value)) return value;
  throw Error(ErrorKind::bad_variant, fmt::format("the meter '{}' gave {}", objective_.name, value));
}

Measurements Instruments::read(const Subject& subject, std::optional<double> score, bool thorough) {
  Measurements found;
  const auto add = [&](const std::string& name, const auto& measure) {
    const std::optional<double> value = name == objective_.name && score ? score : measure();
    if (value && std::isfinite(*value)) found.push_back({name, *value});
  };
  if (subject.time_us) found.push_back({"time", *subject.time_us});
  found.push_back({"error", subject.nmse});
  add("energy", [&] { return energy_if_readable(subject, thorough); });
  for (const auto& meter : options_.meters)
    add(meter->name(), [&] { return std::optional(meter->measure(subject)); });
  return found;
}

std::optional<std::string> Instruments::other_load() {
  const Slot slot = Slot::to_measure(device_);
  return sensors() != nullptr ? sensors()->other_load() : std::nullopt;
}

std::optional<std::string> Instruments::throttling() {
  return sensors() != nullptr ? sensors()->throttling() : std::nullopt;
}

std::optional<double> Instruments::bandwidth_gbs() {
  if (bandwidth_gbs_) return bandwidth_gbs_;
  const Slot slot = Slot::to_measure(device_);
  return bandwidth_gbs_ = device_.measure_bandwidth();
}

std::optional<double> Instruments::peak_tflops() {
  if (peak_tflops_ || device_.limits().kind != DeviceKind::cpu) return peak_tflops_;
  const Slot slot = Slot::to_measure(device_);
  OpenMpExecutor standard;
  return peak_tflops_ = probe_tflops(device_, options_.executor ? *options_.executor : standard);
}

}  // namespace kiln::detail
