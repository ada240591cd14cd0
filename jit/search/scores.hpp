// What the model is told of results: their order alone, so that no unit, sign or outlier matters.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kiln/strategy.hpp"

namespace kiln::detail {

// Positions in `seen`: the best first, failures last, and equals in their given order.
std::vector<std::size_t> best_first(std::span<const Observation> seen);

// Each result's rank, as a quantile of the standard normal distribution. Equals share one.
std::vector<float> normal_scores(std::span<const Observation> seen, std::span<const std::size_t> order);

// At most `most` of `order`: its start, and an even sample of the rest.
std::vector<std::size_t> best_and_sample(std::span<const std::size_t> order, std::size_t most);

}  // namespace kiln::detail
