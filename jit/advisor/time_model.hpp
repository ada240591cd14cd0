// The time of one step: a sum of physical terms, each with a fitted coefficient, and perhaps a correction.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "jit/advisor/demand.hpp"
#include "kiln/advisor/recommendation.hpp"

namespace kiln::advisor {

namespace term {
enum : std::size_t {
  weights,    // their bytes over the bandwidth
  kv_cache,   // the same
  launches,   // a microsecond each
  ungraphed,  // the same again, on a GPU without a CUDA graph or a CPU with several threads
  unpacking,  // two operations for each weight, over the F32 peak
  no_dp4a,    // the same again, on a GPU before compute capability 6.1
  more_rows,  // the same for each row after the first
  attention,  // its operations over the F32 peak
  count
};
}  // namespace term

using Terms = std::array<double, term::count>;  // seconds

// The binary logarithms of a run's batch size, weight bytes, context, bandwidth and TFLOPS.
using Scales = std::array<double, 5>;

struct Fit {
  Terms coefficients = {};
  double weights_per_unit = 0;  // the most that one multiprocessor takes in a second; 0 for no limit
  std::map<std::string, double> correction = {};  // of the time's logarithm, for each trait

  // A CPU's figures come from a noisy probe, so its fit keeps those that it was made with.
  std::optional<double> bandwidth_gbs = {};
  std::optional<double> tflops = {};

  std::optional<double> mape = {};
  double spread = 0;  // 90% of the errors of the time's logarithm are smaller

  // What its data covers. There are no kinds without data.
  Scales least = {};
  Scales most = {};
  std::set<std::string> kinds = {};
};

// A run as the time model sees it.
struct Step {
  Demand demand;
  double bandwidth = 0;  // bytes a second
  double flops = 0;
  double units = 0;  // 0 if no limit of theirs applies
  bool knows_flops = true;
  bool graphs = false;
  bool ungraphed = false;
  bool lacks_dp4a = false;
  bool prefill = false;
  bool packed = false;
  bool is_vague = false;  // a GPU whose multiprocessors or compute capability are not known
  Scales scales = {};

  [[nodiscard]] Terms terms(double weights_per_unit) const;
  [[nodiscard]] double roofline() const { return demand.rows * bandwidth / demand.active_bytes; }
};

// Whether it gives finite predictions.
bool is_sound(const Fit& fit);
// Physics alone.
Fit untrained_fit(DeviceKind kind);

// Empty without a bandwidth or a parameter count.
std::optional<Step> step_of(const RunConfig& config, const Hardware& hardware, const Fit& fit);

// What the correction is a sum over.
std::vector<std::pair<std::string, double>> traits_of(const Fit& fit, const Step& step);
void cover(Fit& fit, const Step& step);

// The seconds of each term.
Terms times_of(const Fit& fit, const Step& step);
double total_of(const Terms& times);
// Tokens a second, within the roofline.
double speed_of(const Fit& fit, const Step& step);
Prediction prediction_of(const Fit& fit, const Step& step);
// The share of arithmetic in the time, if that is the largest part.
std::optional<double> leading_arithmetic(const Terms& times);

double median_of(std::vector<double> values);
// Sets the MAPE and the spread from the logarithms of predicted over measured speeds.
void set_errors(Fit& fit, std::vector<double> log_errors);
// The samples have speeds, and are all of GPUs or all of one CPU.
Fit fit_samples(std::span<const Run> samples, const Fit& prior);

}  // namespace kiln::advisor
