// Training.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jit/advisor/knowledge.hpp"

namespace kiln::advisor {
namespace {

std::map<std::string, std::vector<Run>> group_samples(std::span<const Run> samples) {
  if (samples.size() > most_samples)
    refuse(fmt::format("training takes at most {} samples, and there are {}", most_samples, samples.size()));
  std::map<std::string, std::vector<Run>> groups;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Run& sample = samples[i];
    if (sample.feedback == Feedback::rejected) continue;
    try {
      check_sample(sample);
    } catch (const Error& error) {
      refuse(fmt::format("sample {}: {}", i + 1, error.what()));
    }
    const bool is_gpu = sample.hardware.kind == DeviceKind::gpu;
    groups[is_gpu ? std::string(any_gpu) : sample.hardware.fingerprint()].push_back(sample);
    ++kept;
  }
  if (kept < least_samples)
    refuse(fmt::format("training needs at least {} samples, and there are only {}", least_samples, kept));
  return groups;
}

// The median of measured over predicted times.
double slowness(const Fit& fit, const std::vector<Run>& samples) {
  std::vector<double> ratios;
  ratios.reserve(samples.size());
  for (const Run& run : samples)
    ratios.push_back(speed_of(fit, *step_of(run.config, run.hardware, fit)) / *run.tokens_per_s);
  return median_of(ratios);
}

}  // namespace

std::string Knowledge::key_for(const Hardware& hardware) const {
  if (hardware.kind == DeviceKind::cpu) return hardware.fingerprint();
  // Only a GPU that was present, and so has a name, can have been calibrated.
  const bool has_own = !hardware.name.empty() && fits.contains(hardware.fingerprint());
  return has_own ? hardware.fingerprint() : std::string(any_gpu);
}

const Fit& Knowledge::fit_for(const Hardware& hardware) const {
  static const Fit untrained_gpu = untrained_fit(DeviceKind::gpu);
  static const Fit untrained_cpu = untrained_fit(DeviceKind::cpu);
  if (const auto found = fits.find(key_for(hardware)); found != fits.end()) return found->second;
  return hardware.kind == DeviceKind::gpu ? untrained_gpu : untrained_cpu;
}

void check_sample(const Run& sample) {
  if (!sample.tokens_per_s) refuse("it has no tokens_per_s");
  if (std::isnan(*sample.tokens_per_s) || *sample.tokens_per_s <= 0 || *sample.tokens_per_s > 1e18)
    refuse(fmt::format("tokens_per_s is {}, and must be a finite number above 0", *sample.tokens_per_s));
  sample.check();
  if (sample.config.model_params_b == 0) refuse("model_params_b is 0");
  if (sample.hardware.kind == DeviceKind::gpu && sample.hardware.bandwidth_gbs.value_or(0) == 0)
    refuse("the GPU's bandwidth is not known");
  if (sample.hardware.kind != DeviceKind::gpu || sample.config.model_params_b < 0.1) return;
  // Smaller weights may sit in a cache.
  const double roofline = step_of(sample.config, sample.hardware, {})->roofline();
  if (*sample.tokens_per_s > 5 * roofline) {
    refuse(fmt::format("tokens_per_s is {}, but this GPU's bandwidth allows {:.0f}; is it a prompt's speed?",
                       *sample.tokens_per_s, roofline));
  }
}

Advisor::Advisor() : Advisor(Knowledge()) {}

Advisor::Advisor(Knowledge knowledge) : knowledge_(std::make_shared<Knowledge>(std::move(knowledge))) {}

Advisor Advisor::pretrained() {
  static const Advisor shipped = [] {
    // The decoding speeds are all of one row, so the cost of more comes from the prompts' speeds.
    Fit prior = untrained_fit(DeviceKind::gpu);
    prior.coefficients[term::more_rows] *= slowness(prior, published_prompts());
    const std::vector<Run> samples = published_measurements();
    Knowledge knowledge{.version = std::string(base_version) + "-pretrained", .samples = std::ssize(samples)};
    knowledge.mape = (knowledge.fits[std::string(any_gpu)] = fit_samples(samples, prior)).mape;
    return Advisor(knowledge);
  }();
  return shipped;
}

void Advisor::train(std::span<const Run> samples) {
  Knowledge next{
      .trained_at = now_us() / 1'000'000, .fits = knowledge_->fits, .kernels = knowledge_->kernels};
  double error_sum = 0;
  double validated = 0;
  for (const auto& [key, group] : group_samples(samples)) {
    // A few stray samples do not replace a fit.
    if (group.size() < least_samples && next.fits.contains(key)) continue;
    const DeviceKind kind = group[0].hardware.kind;
    // A CPU's old coefficients belong to the figures that it had then.
    const bool has_prior = kind == DeviceKind::gpu && next.fits.contains(key);
    const Fit fit = fit_samples(group, has_prior ? next.fits[key] : untrained_fit(kind));
    if (!is_sound(fit)) refuse(fmt::format("no time model fits the samples of {}; check their units", key));
    for (const Run& sample : group) next.fits.erase(sample.hardware.fingerprint());
    next.fits[key] = fit;
    next.samples += std::ssize(group);
    if (!fit.mape) continue;
    error_sum += *fit.mape * static_cast<double>(group.size());
    validated += static_cast<double>(group.size());
  }
  if (next.samples == 0)
    refuse(fmt::format("training needs at least {} samples of GPUs, or of one CPU at one thread count",
                       least_samples));
  if (validated > 0) next.mape = error_sum / validated;
  *this = Advisor(std::move(next));
}

const std::string& Advisor::version() const { return knowledge_->version; }

std::optional<double> Advisor::mape() const { return knowledge_->mape; }

std::int64_t Advisor::sample_count() const { return knowledge_->samples; }

std::optional<std::int64_t> Advisor::trained_at() const { return knowledge_->trained_at; }

}  // namespace kiln::advisor
