#include "jit/search/precedent.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/search/scores.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_fitted = 128;
constexpr int learning_steps = 8;

// Moves each value to the nearest on its axis, and returns how many moved.
std::optional<std::size_t> snap(Candidate& candidate, std::span<const Axis> axes) {
  std::size_t moved = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::vector<std::int64_t>& values = axes[i].values;
    if (values.empty()) return std::nullopt;
    if (std::ranges::find(values, candidate.point[i]) != values.end()) continue;
    candidate.point[i] = std::ranges::min(values, {}, [&](std::int64_t value) {
      return std::abs(static_cast<double>(value) - static_cast<double>(candidate.point[i]));
    });
    ++moved;
  }
  return moved;
}

// One result for each point: that which had to move least, and of those the best.
std::vector<Observation> onto_axes(const Prior& prior, const SearchState& search) {
  std::vector<Observation> kept;
  std::vector<std::size_t> moves;
  CandidateMap<std::size_t> positions;
  for (const std::size_t i : best_first(prior)) {
    Observation seen = prior[i];
    const std::optional<std::size_t> moved = snap(seen.candidate, search.axes(seen.candidate.family));
    if (!moved) continue;
    const auto [position, is_new] = positions.try_emplace(seen.candidate, kept.size());
    if (is_new) {
      kept.push_back(std::move(seen));
      moves.push_back(*moved);
    } else if (*moved < moves[position->second]) {
      kept[position->second].value = seen.value;
      moves[position->second] = *moved;
    }
  }
  return kept;
}

}  // namespace

Precedent::Precedent(const Prior& prior, const SearchState& search, const Encoding& encoding)
    : encoding_(&encoding) {
  std::vector<Observation> kept = onto_axes(prior, search);
  const std::vector<std::size_t> order = best_first(kept);
  const std::vector<float> scores = normal_scores(kept, order);
  for (const std::size_t i : order) {
    scores_.emplace(kept[i].candidate, scores[i]);
    ranking_.push_back(std::move(kept[i]));
  }
}

float Precedent::score(const Candidate& candidate, const Features& features) {
  if (const auto known = scores_.find(candidate); known != scores_.end()) return known->second;
  if (!model_) fit();
  return model_->mean(features);
}

void Precedent::fit() {
  std::vector<std::size_t> order(ranking_.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<const Features*> points;
  std::vector<float> values;
  fitted_.reserve(most_fitted);
  for (const std::size_t i : best_and_sample(order, most_fitted)) {
    points.push_back(&fitted_.emplace_back((*encoding_)(ranking_[i].candidate)));
    values.push_back(scores_.at(ranking_[i].candidate));
  }
  model_.emplace(encoding_->terms());
  model_->learn(points, values, learning_steps);
  model_->condition(points, values);
}

}  // namespace kiln::detail
