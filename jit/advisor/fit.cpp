// Fits the time model by robust least squares on relative errors, and cross-validates the whole procedure.
#include <algorithm>
#include <cmath>
#include <tuple>

#include "jit/advisor/time_model.hpp"

namespace kiln::advisor {
namespace {

using Vector = std::vector<double>;

constexpr double outlier_from = 0.05;   // Huber's threshold: a larger error counts in proportion, not squared
constexpr double prior_weight = 0.005;  // of doubling a coefficient, beside a sample's error of 100%
// One CPU's samples are noisy, and their terms rise together, so the noise would choose the proportions.
constexpr double cpu_prior_weight = 0.05;
constexpr double correction_weight = 0.3;
constexpr double least_coefficient = 0.02;  // of the prior's
constexpr int reweightings = 6;
constexpr std::size_t least_folds = 3;  // for an error to count as measured
constexpr std::size_t most_folds = 32;
constexpr std::size_t most_to_choose_limit = 512;  // samples

struct Observation {
  Step step;
  double seconds = 0;
  double weight = 1;
  std::size_t fold = 0;
};

using Observations = std::vector<const Observation*>;

// Minimizes the weighted squares of (row . x - target), plus `ridge` times those of x.
class LeastSquares {
 public:
  LeastSquares(std::size_t size, double ridge) : rows_(size, Vector(size + 1)) {
    for (std::size_t i = 0; i < size; ++i) rows_[i][i] = ridge;
  }

  void add(std::span<const double> row, double target, double weight) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i] == 0) continue;
      for (std::size_t j = 0; j < row.size(); ++j) rows_[i][j] += weight * row[i] * row[j];
      rows_[i].back() += weight * row[i] * target;
    }
  }

  void pin(std::size_t i, double value) {
    std::ranges::fill(rows_[i], 0);
    rows_[i][i] = 1;
    rows_[i].back() = value;
  }

  // The matrix is positive definite, so it needs no pivoting.
  [[nodiscard]] Vector solve() const {
    std::vector<Vector> rows = rows_;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t other = 0; other < rows.size(); ++other) {
        const double factor = other == i ? 0 : rows[other][i] / rows[i][i];
        for (std::size_t j = i; j <= rows.size(); ++j) rows[other][j] -= factor * rows[i][j];
      }
    }
    Vector x;
    for (const Vector& row : rows) x.push_back(row.back() / row[x.size()]);
    return x;
  }

  [[nodiscard]] Vector solve_above(double least) {
    Vector x = solve();
    for (std::size_t round = 0; round < x.size() && std::ranges::min(x) < least; ++round) {
      pin(static_cast<std::size_t>(std::ranges::min_element(x) - x.begin()), least);
      x = solve();
    }
    return x;
  }

 private:
  std::vector<Vector> rows_;
};

double robust_weight(double error) { return outlier_from / std::max(std::abs(error), outlier_from); }

// Returns the loss. The prior is first scaled to the data, and each coefficient then moves by a share of
// that.
double fit_coefficients(Fit& fit, const Observations& data) {
  std::vector<Terms> shares;
  Vector totals;
  for (const Observation* each : data) {
    Terms& row = shares.emplace_back(times_of(fit, each->step));
    for (double& share : row) share /= each->seconds;
    totals.push_back(total_of(row));
  }
  const double scale = 1 / median_of(totals);
  const double ridge = (fit.bandwidth_gbs ? cpu_prior_weight : prior_weight) / scale / scale;
  Vector moves(term::count);
  const auto error_of = [&](std::size_t i) {
    double sum = 0;
    for (std::size_t j = 0; j < moves.size(); ++j) sum += shares[i].at(j) * (1 + moves[j]);
    return scale * sum - 1;
  };
  for (int round = 0; round < reweightings; ++round) {
    LeastSquares problem(term::count, ridge);
    for (std::size_t i = 0; i < data.size(); ++i) {
      // A far too fast sample would outweigh all others, as its row is divided by its time.
      const double error = error_of(i);
      problem.add(shares[i], 1 / scale - totals[i],
                  data[i]->weight * robust_weight(error) / std::max(1.0, error * error));
    }
    moves = problem.solve_above(least_coefficient - 1);
  }
  double loss = 0;
  for (std::size_t i = 0; i < data.size(); ++i) loss += data[i]->weight * std::abs(std::log1p(error_of(i)));
  for (std::size_t j = 0; j < moves.size(); ++j) fit.coefficients.at(j) *= scale * (1 + moves[j]);
  return loss;
}

// The multiprocessors' limit is the one coefficient that is not linear. Only GPUs of several sizes can tell
// it from the bandwidth's, and one that was learned before gives way only to a loss that is a tenth smaller.
double choose_limit(const Fit& start, const Observations& data) {
  Observations some;
  std::set<double> sizes;
  for (std::size_t i = 0; i < data.size(); i += data.size() / most_to_choose_limit + 1) {
    some.push_back(data[i]);
    sizes.insert(data[i]->step.units);
  }
  double best = start.weights_per_unit;
  if (sizes.size() < 4) return best;
  Fit fit = start;
  double least_loss = (best > 0 ? 0.9 : 1) * fit_coefficients(fit, some);
  for (int notch = 0; notch <= 16; ++notch) {
    fit = start;
    fit.weights_per_unit = 16e9 * std::exp2(notch / 8.0);
    if (const double loss = fit_coefficients(fit, some); loss < least_loss) {
      least_loss = loss;
      best = fit.weights_per_unit;
    }
  }
  return best;
}

Fit fit_physics(Fit fit, const Observations& data) {
  for (const Observation* each : data) cover(fit, each->step);
  fit.weights_per_unit = choose_limit(fit, data);
  fit_coefficients(fit, data);
  return fit;
}

Fit with_correction(Fit fit, const Observations& data) {
  std::map<std::string, std::size_t> positions;
  for (const Observation* each : data) {
    for (const auto& [trait, amount] : traits_of(fit, each->step))
      positions.try_emplace(trait, positions.size());
  }
  LeastSquares problem(positions.size(), correction_weight);
  for (const Observation* each : data) {
    Vector row(positions.size());
    for (const auto& [trait, amount] : traits_of(fit, each->step)) row[positions[trait]] = amount;
    problem.add(row, std::log(each->seconds / total_of(times_of(fit, each->step))), each->weight);
  }
  const Vector solved = problem.solve();
  for (const auto& [trait, position] : positions) fit.correction[trait] = solved[position];
  return fit;
}

// Whole devices are left out if there are enough, else whole models, else all the measurements of one run.
// Those are never parted, as each would give the others away.
std::vector<std::size_t> folds_of(std::span<const Run> samples) {
  std::vector<std::size_t> folds(samples.size());
  const auto split = [&](std::size_t enough, auto key_of) {
    std::map<decltype(key_of(samples[0])), std::size_t> groups;
    for (const Run& sample : samples) groups[key_of(sample)] = 0;
    for (std::size_t next = 0; auto& group : groups) group.second = next++ % most_folds;
    for (std::size_t i = 0; i < samples.size(); ++i) folds[i] = groups[key_of(samples[i])];
    return groups.size() >= enough;
  };
  if (!split(5, [](const Run& run) { return run.hardware.fingerprint(); }) &&
      !split(3, [](const Run& run) { return run.config.model_params_b; })) {
    split(1, [](const Run& run) {
      const RunConfig& config = run.config;
      return std::tuple(run.hardware.fingerprint(), config.model_params_b, config.quant_type,
                        config.bytes_per_weight, config.batch_size, config.seq_len, config.cuda_graphs,
                        config.is_prefill, config.op, kiln::to_string(config.problem));
    });
  }
  return folds;
}

// No speed that was measured may lie above the roofline, and a CPU's caches can beat its memory.
void pin_figures(Fit& fit, std::span<const Run> samples) {
  Vector bandwidths;
  Vector peaks;
  double reached = 0;
  for (const Run& sample : samples) {
    if (sample.hardware.bandwidth_gbs > 0) bandwidths.push_back(*sample.hardware.bandwidth_gbs);
    if (sample.hardware.tflops > 0) peaks.push_back(*sample.hardware.tflops);
    const Demand demand = demand_of(sample.config);
    reached = std::max(reached, *sample.tokens_per_s / demand.rows * demand.active_bytes / 1e9);
  }
  fit.bandwidth_gbs = std::max(bandwidths.empty() ? 0 : median_of(bandwidths), reached);
  // Predictions must assume what the fit did.
  fit.tflops = peaks.empty() ? 4e-3 * *fit.bandwidth_gbs : median_of(peaks);
}

}  // namespace

double median_of(Vector values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Fit fit_samples(std::span<const Run> samples, const Fit& prior) {
  Fit start{prior.coefficients, prior.weights_per_unit};
  if (samples[0].hardware.kind == DeviceKind::cpu) pin_figures(start, samples);
  const std::vector<std::size_t> folds = folds_of(samples);
  std::vector<Observation> data;
  for (const Run& sample : samples) {
    const Step step = *step_of(sample.config, sample.hardware, start);
    data.push_back({step, step.demand.rows / *sample.tokens_per_s,
                    sample.feedback == Feedback::accepted ? 2.0 : 1.0, folds[data.size()]});
  }
  const auto without = [&](std::size_t fold) {
    Observations rest;
    for (const Observation& each : data) {
      if (each.fold != fold) rest.push_back(&each);
    }
    return rest;
  };

  const Observations all = without(most_folds);
  Fit plain = fit_physics(start, all);
  if (std::ranges::max(folds) + 1 < least_folds) return plain;
  Fit corrected = with_correction(plain, all);
  Vector plain_errors;
  Vector corrected_errors;
  for (std::size_t fold = 0; fold <= std::ranges::max(folds); ++fold) {
    const Observations rest = without(fold);
    const Fit first = fit_physics(start, rest);
    const Fit second = with_correction(first, rest);
    for (const Observation& each : data) {
      if (each.fold != fold) continue;
      const double speed = each.step.demand.rows / each.seconds;
      plain_errors.push_back(std::log(speed_of(first, each.step) / speed));
      corrected_errors.push_back(std::log(speed_of(second, each.step) / speed));
    }
  }
  set_errors(plain, plain_errors);
  set_errors(corrected, corrected_errors);
  return *corrected.mape < 0.9 * *plain.mape ? corrected : plain;
}

}  // namespace kiln::advisor
