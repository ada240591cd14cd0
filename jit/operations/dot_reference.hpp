// A dot product in double precision, with the error that each Precision explains.
#pragma once

#include <array>
#include <span>

#include "kiln/workload.hpp"

namespace kiln::detail {

constexpr double f32_unit = 0x1p-24;  // the largest relative error of one rounding
constexpr double f16_unit = 0x1p-11;
constexpr double bf16_unit = 0x1p-8;

constexpr double square(double value) { return value * value; }

struct Estimate {
  double value = 0;
  std::array<double, 3> variance = {};  // for each Precision

  // Adds a term in F32.
  void add(double term);
  // As it is once rounded to `element`.
  [[nodiscard]] Expected stored(std::int64_t index, Element element) const;
};

// `typical_weight` covers kernels that sum codes and offsets apart, whose rounding a small weight does not
// shrink.
Estimate dot_reference(std::span<const float> weights, std::span<const float> x, double typical_weight);

// The slack for an output's sum of squared errors. Outputs share their activations' rounding errors, so the
// sum has no more degrees of freedom than there are groups of activations.
double slack_for(std::size_t outputs, std::int64_t k);

}  // namespace kiln::detail
