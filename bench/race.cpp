#include "bench/race.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "bench/gpu/general.hpp"
#include "bench/kiln_operations.hpp"
#include "kiln/error.hpp"
#include "kiln/pack.hpp"
#include "kiln/request.hpp"

namespace kiln::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t least_rounds = 5;
constexpr std::size_t gpu_repeats = 8;
constexpr double most_general_copies = 256;
constexpr auto time_per_case = std::chrono::milliseconds(1200);
constexpr std::uint64_t least_cache_bytes = 32U << 20U;  // virtual machines may report too little, or none

// Each side rounds activations to 8 bits, which costs an NMSE of about 5e-5 on this data.
constexpr double max_nmse = 5e-4;
constexpr double max_error_over_rms = 0.2;

void check_agreement(const Contender& one, const Contender& reference, const Case& work) {
  const std::vector<float> got = one.output();
  const std::vector<float> wanted = reference.output();
  double errors = 0;
  double squares = 0;
  double worst = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double error = static_cast<double>(got[i]) - wanted[i];
    errors += error * error;
    squares += static_cast<double>(wanted[i]) * wanted[i];
    worst = std::max(worst, std::abs(error));
  }
  const double rms = std::sqrt(squares / static_cast<double>(got.size()));
  if (errors / squares <= max_nmse && worst <= max_error_over_rms * rms) return;  // NaN fails
  throw Error(ErrorKind::failed,
              fmt::format("{}: {} disagrees with {} (NMSE {:.2g}, worst error {:.2g})", name_of(work),
                          one.name(), reference.name(), errors / squares, worst));
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

// Contenders take turns, so that drift meets all alike. Each has run its first batch before.
std::vector<double> time_interleaved(const Contenders& contenders, const Inputs& inputs,
                                     Clock::duration time) {
  std::vector<std::vector<double>> times(contenders.size());
  const auto deadline = Clock::now() + time;
  for (std::size_t round = 1; round <= least_rounds || Clock::now() < deadline; ++round) {
    for (std::size_t who = 0; who < contenders.size(); ++who) {
      const auto start = Clock::now();
      contenders[who]->run(round % inputs.batches);
      const std::chrono::duration<double, std::micro> spent = Clock::now() - start;
      times[who].push_back(spent.count() / static_cast<double>(inputs.batch_size * inputs.repeats));
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), median);
  return medians;
}

std::size_t last_level_bytes(const Tuner& tuner) {
  const std::vector<std::uint64_t>& caches = tuner.device().cache_bytes;
  return std::max(least_cache_bytes, caches.empty() ? 0 : caches.back());
}

Cost cost_of(const Case& work) { return make_task(request_for(work, Layout::gguf)).cost(work.m); }

// The peers come before `ours`. One more after it is kiln on weights in place.
Outcome judge(const Contenders& contenders, std::size_t ours, const Inputs& inputs,
              Clock::duration time = time_per_case) {
  const Case& work = inputs.work;
  for (const auto& contender : contenders) {
    contender->run(0);
    check_agreement(*contender, *contenders.front(), work);
  }

  const std::vector<double> times = time_interleaved(contenders, inputs, time);
  const auto best = std::min_element(times.begin(), times.begin() + static_cast<std::ptrdiff_t>(ours));
  return {
      .work = work,
      .variant = contenders[ours]->name(),
      .ours_us = times[ours],
      .in_place_us = ours + 1 < times.size() ? std::optional(times.back()) : std::nullopt,
      .peer = contenders[static_cast<std::size_t>(best - times.begin())]->name(),
      .peer_us = *best,
      .bytes = work.op == Operation::general ? cost_of(work).bytes : static_cast<double>(cold_bytes(inputs)),
      .flops = cost_of(work).flops,
      .is_int8 = precision_for(work) == Precision::int8};
}

}  // namespace

Outcome race(Tuner& tuner, const Case& work, bool in_place) {
  const Inputs inputs = make_inputs(work, last_level_bytes(tuner));
  Contenders contenders = ggml_contenders(inputs);
  const std::size_t ours = contenders.size();
  contenders.push_back(
      kiln_contender(tuner, inputs, preferred_layout(find_format(work.quant), DeviceKind::cpu)));
  if (in_place && has_weights(work)) contenders.push_back(kiln_contender(tuner, inputs, Layout::gguf));
  return judge(contenders, ours, inputs);
}

Outcome race_on_gpu(Tuner& tuner, const Case& work, const Settings& settings) {
  const bool is_general = work.op == Operation::general;
  Inputs inputs = is_general ? Inputs{work} : make_inputs(work, last_level_bytes(tuner));
  if (is_general) {
    const double copies = 4 * static_cast<double>(last_level_bytes(tuner)) / cost_of(work).bytes;
    inputs.batch_size = static_cast<std::size_t>(std::min(std::ceil(copies), most_general_copies));
  }
  // One graph holds every copy. The stand-in emulates each launch, so it gets few.
  inputs.batch_size = settings.stand_in ? 2 : inputs.batches * inputs.batch_size;
  inputs.batches = 1;
  inputs.repeats = settings.stand_in ? 1 : gpu_repeats;
  Contenders contenders = is_general ? general_contenders(tuner, inputs, settings)
                                     : ggml_gpu_contenders(inputs, settings.stand_in);
  if (!is_general) contenders.push_back(kiln_gpu_contender(tuner, inputs));
  return judge(contenders, contenders.size() - 1, inputs,
               settings.stand_in ? Clock::duration{} : time_per_case);
}

}  // namespace kiln::bench
