#include "jit/search/gaussian_process.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

namespace kiln::detail {
namespace {

using Lanes = GaussianProcess::Lanes;
constexpr std::size_t lanes = GaussianProcess::lanes;
// Of a weight's logarithm. A wider prior lets a few trials switch off an axis that matters elsewhere.
constexpr float prior_variance = 0.64F;
constexpr float least_noise = 1e-3F;  // keeps the factorization sound in single precision

// e^-x for x >= 0, to 6 digits. Unlike std::exp it vectorizes.
inline float decay(float x) {
  const float power = std::min(x, 20.0F) * -1.442695F;
  const int whole = static_cast<int>(power - 0.5F);
  const float r = (power - static_cast<float>(whole)) * 0.6931472F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r / 720)))));
  return series * std::bit_cast<float>(static_cast<std::uint32_t>(whole + 127) << 23);
}

inline void add_scaled(Lanes& sum, float scale, const Lanes& x) {
#pragma omp simd
  for (std::size_t i = 0; i < lanes; ++i) sum[i] += scale * x[i];
}

inline Lanes divided(Lanes x, float divisor) {
  const float scale = 1 / divisor;
#pragma omp simd
  for (std::size_t i = 0; i < lanes; ++i) x[i] *= scale;
  return x;
}

// sum += scale * what the term makes of a and b
inline void add_term(Lanes& sum, Term::Kind kind, float a, const Lanes& b, const auto& scale) {
  const auto add = [&](auto term) {
#pragma omp simd
    for (std::size_t i = 0; i < lanes; ++i) sum[i] += scale(i) * term(b[i]);
  };
  if (kind == Term::Kind::distance) add([a](float x) { return (a - x) * (a - x); });
  if (kind == Term::Kind::mismatch) add([a](float x) { return a == x ? 0.0F : 1.0F; });
  if (kind == Term::Kind::offset) add([a](float x) { return a == x ? 1.0F : 0.0F; });
  if (kind == Term::Kind::slope) add([a](float x) { return a * x; });
}

bool is_in_distance(const Term& term) {
  return term.kind == Term::Kind::distance || term.kind == Term::Kind::mismatch;
}

enum Extra : std::size_t { amplitude, constant, noise };  // the weights that follow the terms'

}  // namespace

GaussianProcess::GaussianProcess(std::vector<Term> terms) : terms_(std::move(terms)) {
  for (const Term& term : terms_) medians_.push_back(term.weight);
  medians_.insert(medians_.end(), {1, 0.5F, 0.02F});
  weights_ = medians_;
  step_sizes_.assign(weights_.size(), 0.2F);
  last_gradient_.assign(weights_.size(), 0);
}

GaussianProcess::Tile GaussianProcess::features_of(Points points, std::size_t first) const {
  Tile tile(terms_.size());
  for (std::size_t lane = 0; lane < lanes && first + lane < points.size(); ++lane) {
    const Features& point = *points[first + lane];
    for (std::size_t t = 0; t < terms_.size(); ++t) tile[t][lane] = point[terms_[t].feature];
  }
  return tile;
}

GaussianProcess::Covariance GaussianProcess::covariance(const Features& point, const Tile& others) const {
  Lanes squared{};
  Lanes plain{};
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const auto weight = [w = weights_[t]](std::size_t) { return w; };
    const Term& term = terms_[t];
    if (is_in_distance(term)) {
      add_term(squared, term.kind, point[term.feature], others[t], weight);
    } else {
      add_term(plain, term.kind, point[term.feature], others[t], weight);
    }
  }
  const float height = weights_[terms_.size() + amplitude];
  const float base = weights_[terms_.size() + constant];
  Covariance result;
#pragma omp simd
  for (std::size_t i = 0; i < lanes; ++i) {
    const float r = std::sqrt(3 * squared[i]);
    const float fall = height * decay(r);
    result.smooth[i] = (1 + r) * fall;
    result.gradient[i] = -1.5F * fall;
    result.total[i] = result.smooth[i] + plain[i] + base;
  }
  return result;
}

float GaussianProcess::variance(const Features& point) const {
  float sum = weights_[terms_.size() + amplitude] + weights_[terms_.size() + constant];
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const float x = point[terms_[t].feature];
    if (!is_in_distance(terms_[t])) sum += weights_[t] * (terms_[t].kind == Term::Kind::slope ? x * x : 1);
  }
  return sum;
}

// One step of forward substitution, short of the division.
Lanes GaussianProcess::eliminated(std::size_t row, Lanes right, const Tile& solved, std::size_t from) const {
  const Tile& rows = factor_[row / lanes];
  Lanes second{};  // two sums hide the latency of an addition
  std::size_t j = from;
  for (; j + 1 < row; j += 2) {
    add_scaled(right, -rows[j][row % lanes], solved[j]);
    add_scaled(second, -rows[j + 1][row % lanes], solved[j + 1]);
  }
  if (j < row) add_scaled(right, -rows[j][row % lanes], solved[j]);
  add_scaled(right, 1, second);
  return right;
}

void GaussianProcess::condition(Points points, std::span<const float> values) {
  points_.assign(points.begin(), points.end());
  factor_.clear();
  tiles_.clear();
  const float jitter = weights_[terms_.size() + noise] + least_noise;
  for (std::size_t first = 0; first < points.size(); first += lanes) {
    const Tile& others = tiles_.emplace_back(features_of(points, first));
    Tile& solved = factor_.emplace_back(std::min(first + lanes, points.size()));
    for (std::size_t row = 0; row < solved.size(); ++row) {
      const Lanes left = eliminated(row, covariance(*points[row], others).total, solved);
      const float pivot =
          row < first ? factor(row, row) : std::sqrt(std::max(left[row - first], 0.0F) + jitter);
      solved[row] = divided(left, pivot);
      if (row < first) continue;
      std::fill_n(solved[row].begin(), row - first, 0.0F);
      solved[row][row - first] = pivot;
    }
  }
  whitened_.assign(points.size(), 0);
  for (std::size_t row = 0; row < values.size(); ++row) {
    float left = values[row];
    for (std::size_t j = 0; j < row; ++j) left -= factor(row, j) * whitened_[j];
    whitened_[row] = left / factor(row, row);
  }
  alpha_.assign(tiles_.size(), {});
  for (std::size_t row = points.size(); row-- > 0;) {
    float left = whitened_[row];
    for (std::size_t j = row + 1; j < points.size(); ++j)
      left -= factor(j, row) * alpha_[j / lanes][j % lanes];
    alpha_[row / lanes][row % lanes] = left / factor(row, row);
  }
}

float GaussianProcess::mean(const Features& point) const {
  float sum = 0;
  for (std::size_t tile = 0; tile < tiles_.size(); ++tile)
    sum = std::inner_product(alpha_[tile].begin(), alpha_[tile].end(),
                             covariance(point, tiles_[tile]).total.begin(), sum);
  return sum;
}

std::vector<Prediction> GaussianProcess::predict(Points points) const {
  std::vector<Prediction> predictions;
  Tile solved(points_.size());
  for (std::size_t first = 0; first < points.size(); first += lanes) {
    const Tile others = features_of(points, first);
    Lanes mean{};
    Lanes explained{};
    for (std::size_t row = 0; row < points_.size(); ++row) {
      const Lanes x =
          divided(eliminated(row, covariance(*points_[row], others).total, solved), factor(row, row));
      solved[row] = x;
      add_scaled(mean, whitened_[row], x);
      for (std::size_t i = 0; i < lanes; ++i) explained[i] += x[i] * x[i];
    }
    for (std::size_t i = 0; i < lanes && first + i < points.size(); ++i)
      predictions.push_back(
          {mean[i], std::sqrt(std::max(variance(*points[first + i]) - explained[i], 1e-6F))});
  }
  return predictions;
}

// For each 16 columns, their rows.
std::vector<GaussianProcess::Tile> GaussianProcess::inverse_factor() const {
  std::vector<Tile> inverse;
  for (std::size_t first = 0; first < points_.size(); first += lanes) {
    Tile& solved = inverse.emplace_back(points_.size());
    for (std::size_t row = first; row < points_.size(); ++row) {
      Lanes unit{};
      if (row - first < lanes) unit[row - first] = 1;
      solved[row] = divided(eliminated(row, unit, solved, first), factor(row, row));
    }
  }
  return inverse;
}

// Of the negative log likelihood, by the weights' logarithms: half the sum of (K^-1 - a a') * dK, for a =
// K^-1 y.
std::vector<float> GaussianProcess::likelihood_gradient() const {
  const std::size_t count = points_.size();
  const std::vector<Tile> inverse = inverse_factor();
  Tile sums(weights_.size());
  for (std::size_t tile = 0, first = 0; tile < inverse.size(); ++tile, first += lanes) {
    const Tile& others = tiles_[tile];
    for (std::size_t row = first; row < count; ++row) {
      Lanes share{};
      add_scaled(share, -alpha_[row / lanes][row % lanes], alpha_[tile]);
      for (std::size_t k = row; k < count; ++k)
        add_scaled(share, inverse[row / lanes][k][row % lanes], inverse[tile][k]);
      // A tile off the diagonal counts for its mirror image too.
      if (row - first < lanes) {
        share = divided(share, 2);
        sums[terms_.size() + noise][0] += share[row - first];
      }
      const Features& point = *points_[row];
      const Covariance pair = covariance(point, others);
      Lanes by_distance{};
      for (std::size_t i = 0; i < lanes; ++i) {
        by_distance[i] = share[i] * pair.gradient[i];
        sums[terms_.size() + amplitude][i] += share[i] * pair.smooth[i];
        sums[terms_.size() + constant][i] += share[i];
      }
      for (std::size_t t = 0; t < terms_.size(); ++t) {
        const Lanes& scale = is_in_distance(terms_[t]) ? by_distance : share;
        add_term(sums[t], terms_[t].kind, point[terms_[t].feature], others[t],
                 [&](std::size_t i) { return scale[i]; });
      }
    }
  }
  std::vector<float> gradient;
  for (std::size_t w = 0; w < weights_.size(); ++w) {
    const float sum = std::accumulate(sums[w].begin(), sums[w].end(), 0.0F);
    gradient.push_back(w == terms_.size() + amplitude ? sum : sum * weights_[w]);
  }
  return gradient;
}

// Resilient propagation: a step grows while its gradient keeps its sign, and needs no line search.
void GaussianProcess::learn(Points points, std::span<const float> values, int steps) {
  for (; steps > 0; --steps) {
    condition(points, values);
    const std::vector<float> likelihood = likelihood_gradient();
    for (std::size_t w = 0; w < weights_.size(); ++w) {
      const float gradient = likelihood[w] + std::log(weights_[w] / medians_[w]) / prior_variance;
      const bool agrees = gradient * std::exchange(last_gradient_[w], gradient) >= 0;
      step_sizes_[w] = std::clamp(step_sizes_[w] * (agrees ? 1.3F : 0.5F), 0.05F, 0.7F);
      const float moved = weights_[w] * std::exp(std::copysign(step_sizes_[w], -gradient));
      weights_[w] = std::clamp(moved, medians_[w] / 1000, medians_[w] * 1000);
    }
  }
}

}  // namespace kiln::detail
