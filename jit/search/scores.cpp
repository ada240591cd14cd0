#include "jit/search/scores.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kiln::detail {
namespace {

// Tukey's lambda distribution, which at 0.14 is close to the normal one.
float normal_quantile(double p) {
  return static_cast<float>(4.91 * (std::pow(p, 0.14) - std::pow(1 - p, 0.14)));
}

}  // namespace

std::vector<std::size_t> best_first(std::span<const Observation> seen) {
  std::vector<std::size_t> order(seen.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::size_t i) { return std::pair(!seen[i].value, seen[i].value.value_or(0)); });
  return order;
}

std::vector<float> normal_scores(std::span<const Observation> seen, std::span<const std::size_t> order) {
  std::vector<float> scores(seen.size());
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    while (end < order.size() && seen[order[end]].value == seen[order[first]].value) ++end;
    const float score =
        normal_quantile(static_cast<double>(first + end) / 2 / static_cast<double>(order.size()));
    for (std::size_t i = first; i < end; ++i) scores[order[i]] = score;
  }
  return scores;
}

std::vector<std::size_t> best_and_sample(std::span<const std::size_t> order, std::size_t most) {
  if (order.size() <= most) return {order.begin(), order.end()};
  const std::size_t best = most / 2;
  std::vector<std::size_t> chosen(order.begin(), order.begin() + best);
  for (std::size_t i = 1; i <= most - best; ++i)
    chosen.push_back(order[best - 1 + i * (order.size() - best) / (most - best)]);
  return chosen;
}

}  // namespace kiln::detail
