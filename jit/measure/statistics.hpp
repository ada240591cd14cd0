// Statistics that a few wild values do not move.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace kiln::detail {

// `values` must not be empty.
inline double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - std::floor(position));
}

inline double median(const std::vector<double>& values) { return quantile(values, 0.5); }

inline double interquartile_range(const std::vector<double>& values) {
  return quantile(values, 0.75) - quantile(values, 0.25);
}

// Half the width of the median's 95% confidence interval, as in a notched box plot.
inline double doubt(const std::vector<double>& values) {
  return 1.58 * interquartile_range(values) / std::sqrt(static_cast<double>(values.size()));
}

}  // namespace kiln::detail
