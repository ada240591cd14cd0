#include "jit/operations/attention_reference.hpp"

#include <algorithm>
#include <cmath>

#include "jit/operations/dot_reference.hpp"

namespace kiln::detail {
namespace {

struct Logit {
  double value;
  double sigma;
};

Logit logit_of(std::span<const float> q, std::span<const float> key, double scale, double soft_cap) {
  double sum = 0;
  double magnitudes = 0;
  for (std::size_t i = 0; i < q.size(); ++i) {
    const double term = scale * q[i] * key[i];
    sum += term;
    magnitudes += std::abs(term);
  }
  const double sigma =
      f32_unit * (magnitudes + 0.3 * std::sqrt(static_cast<double>(q.size())) * std::abs(sum));
  if (soft_cap == 0) return {sum, sigma};
  const double bent = std::tanh(sum / soft_cap);
  return {soft_cap * bent, sigma * (1 - bent * bent) + 2 * f32_unit * soft_cap};
}

}  // namespace

std::vector<Estimate> attention_reference(std::span<const float> q, std::span<const RepeatedToken> tokens,
                                          double scale, double soft_cap) {
  std::vector<Estimate> out(q.size());
  if (tokens.empty()) return out;
  std::vector<Logit> logits;
  logits.reserve(tokens.size());
  for (const RepeatedToken& token : tokens) logits.push_back(logit_of(q, token.key, scale, soft_cap));
  const double maximum = std::ranges::max(logits, {}, &Logit::value).value;

  std::vector<double> weights;
  weights.reserve(tokens.size());
  double total = 0;
  double roundings = 0;  // a repeated term is rounded alike each time, so its errors add up
  for (std::size_t t = 0; t < tokens.size(); ++t) {
    total += weights.emplace_back(tokens[t].count * std::exp(logits[t].value - maximum));
    roundings += tokens[t].count * tokens[t].count;
    logits[t].sigma += 2 * f32_unit * (1 + maximum - logits[t].value);
  }

  for (std::size_t i = 0; i < out.size(); ++i) {
    double value = 0;
    for (std::size_t t = 0; t < tokens.size(); ++t) value += weights[t] / total * tokens[t].value[i];
    double squares = 0;
    double from_logits = 0;
    double value_squares = 0;
    for (std::size_t t = 0; t < tokens.size(); ++t) {
      const double weight = weights[t] / total;
      squares += std::pow(weight * tokens[t].value[i], 2);
      value_squares += std::pow(tokens[t].count * tokens[t].value[i], 2);
      from_logits += std::pow(weight * logits[t].sigma * (tokens[t].value[i] - value), 2);
    }
    // Each addition rounds a running sum of about this size. Kernels may drop weights below 2^-64.
    const double from_sums =
        f32_unit * (std::abs(value) + std::sqrt(squares)) * (1 + 0.5 * std::sqrt(roundings)) + 0x1p-50;
    out[i].value = value;
    const double exact = from_logits + from_sums * from_sums;
    // Weights rounded to F16, whose subnormals have a fixed step, over a total that may or may not be of
    // those.
    const double f16 = exact + f16_unit * f16_unit * (squares + value * value) / 3 +
                       0x1p-50 * value_squares / (total * total);
    out[i].variance = {exact, f16, f16};
  }
  return out;
}

}  // namespace kiln::detail
