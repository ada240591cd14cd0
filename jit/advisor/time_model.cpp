#include "jit/advisor/time_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kiln::advisor {
namespace {

constexpr auto scale_names =
    std::to_array<std::string_view>({"batch size", "model size", "context", "bandwidth", "TFLOPS"});
constexpr std::size_t corrected_scales = 3;  // the hardware's are left to physics

// Guesses, for want of data: how the interval grows with each doubling past the data, and its width with
// none.
constexpr double spread_per_doubling = 0.1;
constexpr double untrained_spread = 0.7;
constexpr double widest_spread = 2;

// The name of each way in which runs differ in kind, and this run's kind.
std::array<std::pair<std::string_view, std::string>, 4> kinds_of(const Step& step) {
  return {{{"quant type", "type " + std::string(step.demand.type)},
           {"layout", step.packed ? "packed" : "in place"},
           {"use of CUDA graphs", step.graphs ? "graphs" : "no graphs"},
           {"phase", step.prefill ? "prefill" : "decode"}}};
}

double doublings_outside(const Fit& fit, const Step& step, std::vector<std::string_view>& names) {
  double doublings = 0;
  for (std::size_t i = 0; i < step.scales.size(); ++i) {
    double past = std::max({fit.least.at(i) - step.scales.at(i), step.scales.at(i) - fit.most.at(i), 0.0});
    if (i + 1 == step.scales.size() && !step.knows_flops) past += 2;
    if (past > 0.02) names.push_back(scale_names.at(i));
    doublings += past;
  }
  if (step.is_vague && fit.weights_per_unit > 0) {
    names.emplace_back("SM count or compute capability");
    doublings += 3;
  }
  for (const auto& [name, kind] : kinds_of(step)) {
    if (fit.kinds.contains(kind)) continue;
    names.push_back(name);
    ++doublings;
  }
  return doublings;
}

std::vector<Importance> importances_of(const Terms& times) {
  std::vector<Importance> parts = {{"weight bytes and bandwidth", times[term::weights]},
                                   {"KV cache bytes and bandwidth", times[term::kv_cache]},
                                   {"layers and CUDA graphs", times[term::launches] + times[term::ungraphed]},
                                   {"parameters and TFLOPS", times[term::unpacking] + times[term::no_dp4a]},
                                   {"batch size and TFLOPS", times[term::more_rows]},
                                   {"context and TFLOPS", times[term::attention]}};
  std::ranges::stable_sort(parts, std::greater(), &Importance::share);
  parts.pop_back();
  for (Importance& part : parts) part.share /= total_of(times);
  return parts;
}

}  // namespace

Terms Step::terms(double weights_per_unit) const {
  double reading = demand.read_bytes / bandwidth;
  if (weights_per_unit > 0 && units > 0) {
    // The slower of the memory and the multiprocessors sets the pace. This is their maximum, with a round
    // knee.
    const auto [fast, slow] = std::minmax({reading, demand.weights / (weights_per_unit * units)});
    reading = slow * std::pow(1 + std::pow(fast / slow, 16), 1.0 / 16);
  }
  const double row = 2 * demand.weights / flops;
  const double launching = 1e-6 * demand.launches;
  return {reading,
          demand.kv_bytes / bandwidth,
          launching,
          ungraphed ? launching : 0,
          row,
          lacks_dp4a ? row : 0,
          (demand.rows - 1) * row,
          demand.attention_flops / flops};
}

bool is_sound(const Fit& fit) {
  const auto is_figure = [](double value) { return value >= 1e-18 && value <= 1e18; };
  const auto is_amount = [](double value) { return value >= 0 && value <= 1e18; };
  return std::ranges::all_of(fit.coefficients, is_figure) && is_figure(fit.bandwidth_gbs.value_or(1)) &&
         is_figure(fit.tflops.value_or(1)) && is_amount(fit.weights_per_unit) &&
         is_amount(fit.mape.value_or(0)) && is_amount(fit.spread) &&
         std::ranges::all_of(fit.correction, [](const auto& entry) { return std::abs(entry.second) < 1e3; });
}

// Memory runs at its bandwidth. A GPU's launch takes 5 microseconds, of which a graph saves one. Unpacking
// doubles a row's operations, dp4a does the work of four, and further rows use 8-bit or matrix instructions.
Fit untrained_fit(DeviceKind kind) {
  if (kind == DeviceKind::gpu) return {{1, 1, 4, 1, 2, 6, 0.5, 1}};
  // A CPU unpacks while it waits for memory, and most of a launch's cost is for its threads to meet.
  return {{1, 1, 1, 4, 0.25, 1, 0.5, 2}};
}

std::optional<Step> step_of(const RunConfig& config, const Hardware& hardware, const Fit& fit) {
  const double bandwidth_gbs = fit.bandwidth_gbs.value_or(hardware.bandwidth_gbs.value_or(0));
  if (bandwidth_gbs <= 0 || config.model_params_b <= 0) return {};
  const bool is_gpu = hardware.kind == DeviceKind::gpu;
  const double tflops = fit.tflops.value_or(hardware.tflops.value_or(0));
  const auto layout = std::ranges::find(config.problem, "layout", &Field::name);
  // With no figure, 32 operations for each byte of a GPU's bandwidth are typical, and 4 for a CPU's.
  Step step{.demand = demand_of(config),
            .bandwidth = 1e9 * bandwidth_gbs,
            .flops = tflops > 0 ? 1e12 * tflops : (is_gpu ? 32e9 : 4e9) * bandwidth_gbs,
            .units = is_gpu ? hardware.units.value_or(0) : 0.0,
            .knows_flops = tflops > 0 || !is_gpu,
            .graphs = is_gpu && config.cuda_graphs,
            .ungraphed = is_gpu ? !config.cuda_graphs : hardware.units != 1,
            .lacks_dp4a = is_gpu && hardware.arch > 0 && hardware.arch < 61,
            .prefill = config.is_prefill,
            .packed = layout != config.problem.end() && layout->value != Value("gguf"),
            .is_vague = is_gpu && (!hardware.units || !hardware.arch)};
  step.scales = {step.demand.rows, step.demand.active_bytes,
                 static_cast<double>(std::max(config.seq_len, short_context)), step.bandwidth, step.flops};
  for (double& scale : step.scales) scale = std::log2(scale);
  return step;
}

std::vector<std::pair<std::string, double>> traits_of(const Fit& fit, const Step& step) {
  std::vector<std::pair<std::string, double>> traits;
  for (auto& [name, kind] : kinds_of(step)) traits.emplace_back(std::move(kind), 1);
  // A trend is not followed past the data.
  for (std::size_t i = 0; i < corrected_scales; ++i) {
    const double scale = std::max(fit.least.at(i), std::min(step.scales.at(i), fit.most.at(i)));
    traits.emplace_back(scale_names.at(i), (scale - (fit.least.at(i) + fit.most.at(i)) / 2) / 4);
  }
  return traits;
}

void cover(Fit& fit, const Step& step) {
  if (fit.kinds.empty()) fit.least = fit.most = step.scales;
  for (std::size_t i = 0; i < step.scales.size(); ++i) {
    fit.least.at(i) = std::min(fit.least.at(i), step.scales.at(i));
    fit.most.at(i) = std::max(fit.most.at(i), step.scales.at(i));
  }
  for (auto& [name, kind] : kinds_of(step)) fit.kinds.insert(std::move(kind));
}

Terms times_of(const Fit& fit, const Step& step) {
  double exponent = 0;
  if (!fit.correction.empty()) {
    for (const auto& [trait, amount] : traits_of(fit, step)) {
      if (const auto found = fit.correction.find(trait); found != fit.correction.end())
        exponent += found->second * amount;
    }
  }
  Terms times = step.terms(fit.weights_per_unit);
  const double factor = std::exp(std::clamp(exponent, -5.0, 5.0));
  for (std::size_t i = 0; i < times.size(); ++i) times.at(i) *= factor * fit.coefficients.at(i);
  return times;
}

double total_of(const Terms& times) { return std::accumulate(times.begin(), times.end(), 0.0); }

double speed_of(const Fit& fit, const Step& step) {
  return std::min(step.demand.rows / total_of(times_of(fit, step)), step.roofline());
}

Prediction prediction_of(const Fit& fit, const Step& step) {
  Prediction prediction{.tokens_per_s = speed_of(fit, step),
                        .mape = fit.mape,
                        .importances = importances_of(times_of(fit, step))};
  double spread = untrained_spread;
  if (fit.mape) {
    const double doublings = doublings_outside(fit, step, prediction.outside);
    spread = std::min(std::hypot(fit.spread, spread_per_doubling * doublings),
                      std::max(widest_spread, fit.spread));
    prediction.confidence = {std::max(1 - *fit.mape, 0.0), prediction.outside.empty()};
  }
  prediction.low = prediction.tokens_per_s * std::exp(-spread);
  prediction.high = std::min(prediction.tokens_per_s * std::exp(spread), step.roofline());
  return prediction;
}

std::optional<double> leading_arithmetic(const Terms& times) {
  const double arithmetic = std::accumulate(times.begin() + term::unpacking, times.end(), 0.0);
  const double other =
      std::max({times[term::weights], times[term::kv_cache], times[term::launches] + times[term::ungraphed]});
  return arithmetic > other ? std::optional(arithmetic / total_of(times)) : std::nullopt;
}

// The spread is the conformal quantile: a new error ranks among the others at random, and so is smaller nine
// times in ten. Fewer than nine errors have no such rank, and the largest is stretched in its place.
void set_errors(Fit& fit, std::vector<double> log_errors) {
  const auto count = static_cast<double>(log_errors.size());
  double sum = 0;
  for (double& error : log_errors) {
    sum += std::abs(std::expm1(error));
    error = std::abs(error);
  }
  std::ranges::sort(log_errors);
  const std::size_t rank = (9 * (log_errors.size() + 1) + 9) / 10;
  fit.mape = sum / count;
  fit.spread = rank <= log_errors.size() ? log_errors[rank - 1] : log_errors.back() * std::sqrt(9 / count);
}

}  // namespace kiln::advisor
