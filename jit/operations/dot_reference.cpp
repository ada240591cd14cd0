#include "jit/operations/dot_reference.hpp"

#include <algorithm>
#include <cmath>

namespace kiln::detail {

void Estimate::add(double term) {
  for (double& each : variance) each += square(f32_unit * (std::abs(value) + std::abs(term)));
  value += term;
}

Expected Estimate::stored(std::int64_t index, Element element) const {
  double rounding = f32_unit * std::abs(value);
  if (element == Element::f16) rounding = std::max(f16_unit * std::abs(value), 0x1p-25);
  if (element == Element::bf16) rounding = bf16_unit * std::abs(value);
  Expected expected{index, value};
  std::ranges::transform(variance, expected.sigma.begin(), [&](double each) {
    return static_cast<float>(std::sqrt(each + square(rounding) / 3));
  });
  return expected;
}

Estimate dot_reference(std::span<const float> weights, std::span<const float> x, double typical_weight) {
  double sum = 0;
  double largest_sum = 0;
  double magnitudes = 0;
  double f16_squares = 0;
  double int8_variance = 0;
  for (std::size_t first = 0; first < x.size(); first += 32) {
    double group = 0;
    double weight_squares = 0;
    double largest_x = 0;
    for (std::size_t i = first; i < std::min(first + 32, x.size()); ++i) {
      const double weight = weights[i];
      const double term = weight * x[i];
      group += term;
      f16_squares += square(term);
      weight_squares += square(weight);
      magnitudes += std::abs(term) + typical_weight * std::abs(x[i]);
      largest_x = std::max<double>(largest_x, std::abs(x[i]));
    }
    sum += group;
    largest_sum = std::max(largest_sum, std::abs(sum));
    f16_squares += square(group);                                    // equal values round alike
    int8_variance += weight_squares * square(largest_x / 127) / 12;  // uniform within one step
  }
  // Each addition rounds the running sum. That is a random walk, in any order of summing.
  const double exact =
      square(f32_unit * (magnitudes + 2 * std::sqrt(static_cast<double>(x.size())) * largest_sum));
  const double f16 = exact + f16_squares * square(f16_unit) * 2 / 3;
  return {sum, {exact, f16, f16 + int8_variance}};
}

double slack_for(std::size_t outputs, std::int64_t k) {
  const double freedom = std::min(static_cast<double>(outputs), std::ceil(static_cast<double>(k) / 32));
  return 2.5 + 24 / std::max(freedom, 1.0);
}

}  // namespace kiln::detail
