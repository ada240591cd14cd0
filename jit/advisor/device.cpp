// All that the advisor asks of a device that is present.
#include <algorithm>

#include "jit/advisor/hardware.hpp"
#include "jit/advisor/knowledge.hpp"
#include "jit/device/device.hpp"
#include "kiln/advisor/learning.hpp"
#include "kiln/model.hpp"
#include "kiln/profiler.hpp"
#include "kiln/tuner.hpp"

namespace kiln::advisor {
namespace {

constexpr double seconds_per_kernel = 0.1;

// Matrices of the usual sizes in the usual types, one so small that its launch is most of it, and batches.
std::vector<Request> calibration_problems() {
  std::vector<Request> problems;
  const auto add = [&](const char* quant, std::int64_t m, std::int64_t n, std::int64_t k) {
    problems.push_back({"matmul", quant, {{"m", m}, {"n", n}, {"k", k}}});
  };
  for (const char* quant : {"q4_k", "q6_k", "q4_0", "q5_0", "q8_0", "f16"}) add(quant, 1, 4096, 2048);
  add("q4_k", 1, 256, 1024);
  add("q4_k", 1, 16384, 2048);
  add("q6_k", 1, 1024, 4096);
  add("q8_0", 1, 1024, 1024);
  add("q4_k", 4, 4096, 2048);
  add("q4_k", 16, 4096, 2048);
  return problems;
}

std::vector<std::string> verified_kernels(Tuner& tuner, const Task& task) {
  Verification verification = tuner.verify(task, 1);
  std::erase_if(verification.kernels, [&](const std::string& kernel) {
    return std::ranges::count(verification.failures, kernel, &Failure::kernel) != 0;
  });
  return verification.kernels;
}

}  // namespace

Hardware hardware_of_device(Tuner& tuner) {
  if (!detail::device_of(tuner)->is_timed())
    refuse("the " + tuner.device().id + " has no speed to predict or measure; name a GPU or cpu");
  return hardware_of_info(tuner.platform(), tuner.limits());
}

void Advisor::calibrate(Tuner& tuner) {
  const Hardware hardware = hardware_of_device(tuner);
  std::vector<Run> samples;
  for (const Request& request : calibration_problems()) {
    const Task task = make_task(request);
    const Model model{.problems = {{request, task.extent.max}}};
    const StepProfile step = profile_step(tuner, model, {&task, 1}, seconds_per_kernel);
    check_sample(samples.emplace_back(extract(step.profile, config_of_task(task), hardware)));
  }
  const Fit fit = fit_samples(samples, untrained_fit(hardware.kind));
  if (!is_sound(fit)) throw Error(ErrorKind::failed, "no time model fits this device's kernels");
  // An error over 100% leaves no confidence at all.
  const auto held = knowledge_->fits.find(hardware.fingerprint());
  if (fit.mape > 1 && held != knowledge_->fits.end() && held->second.mape && held->second.mape < 1) {
    throw Error(ErrorKind::failed,
                "these times fit no model, so the advisor keeps its fit; calibrate when the device is idle");
  }
  Knowledge next{.version = std::string(base_version) + "-calibrated",
                 .mape = fit.mape,
                 .samples = std::ssize(samples),
                 .trained_at = now_us() / 1'000'000,
                 .fits = knowledge_->fits,
                 .kernels = knowledge_->kernels};
  next.fits[hardware.fingerprint()] = fit;
  *this = Advisor(std::move(next));
}

Bandit::Bandit(Tuner& tuner, const Task& task, Policy policy, std::uint64_t seed)
    : Bandit(verified_kernels(tuner, task), policy, seed) {}

}  // namespace kiln::advisor
