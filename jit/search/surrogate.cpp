#include "jit/search/surrogate.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "jit/search/scores.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t most_priors = 16;
constexpr std::size_t most_modelled = 192;
constexpr std::size_t most_pending = 64;
// By how much an unknown point is expected to be worse than the mean trial. Starts are chosen to be good.
constexpr float pessimism_at_random = 0.3F;
constexpr float pessimism_after_starts = 0.7F;

std::vector<Precedent> precedents_of(const SearchState& search, const Encoding& encoding) {
  std::vector<Precedent> precedents;
  for (const Prior& prior : search.priors()) {
    if (precedents.size() == most_priors) break;
    Precedent precedent(prior, search, encoding);
    const std::vector<Observation>& ranking = precedent.ranking();
    if (!ranking.empty() && ranking.front().value != ranking.back().value)
      precedents.push_back(std::move(precedent));
  }
  return precedents;
}

float log_expected_improvement(double gain, double deviation) {
  const double z = gain / deviation;
  const double log_density = -z * z / 2 - std::log(2 * std::numbers::pi) / 2;
  // The two terms cancel far out in the tail.
  if (z < -20) return static_cast<float>(std::log(deviation / (z * z)) + log_density);
  return static_cast<float>(
      std::log(deviation * (std::exp(log_density) + z * std::erfc(-z / std::numbers::sqrt2) / 2)));
}

}  // namespace

Surrogate::Surrogate(const SearchState& search)
    : encoding_(search),
      precedents_(precedents_of(search, encoding_)),
      learnt_(terms(1)),
      unlearnt_(terms(2)),
      pessimism_(search.trials().empty() && search.pending().empty() ? pessimism_at_random
                                                                     : pessimism_after_starts) {}

// The slope on a prior's scores is how much more or less it is to be trusted than the others.
std::vector<Term> Surrogate::terms(float distance_scale) const {
  std::vector<Term> terms = encoding_.terms();
  for (Term& term : terms) term.weight *= term.kind == Term::Kind::distance ? distance_scale : 1;
  for (std::size_t p = 0; p < precedents_.size(); ++p)
    terms.push_back({Term::Kind::slope, encoding_.size() + p, 0.7F / static_cast<float>(precedents_.size())});
  return terms;
}

Features Surrogate::describe(const Candidate& candidate) {
  Features features = encoding_(candidate);
  for (Precedent& precedent : precedents_) features.push_back(precedent.score(candidate, features));
  return features;
}

float Surrogate::consensus(const Features& point) const {
  const float sum = std::accumulate(point.begin() + encoding_.size(), point.end(), 0.0F);
  return precedents_.empty() ? 0 : sum / static_cast<float>(precedents_.size());
}

void Surrogate::update(std::span<const Observation> trials, std::span<const std::size_t> order, Points points,
                       Outlook outlook) {
  const std::vector<float> scores = normal_scores(trials, order);
  std::vector<const Features*> modelled;
  std::vector<float> values;
  for (const std::size_t i : best_and_sample(order, most_modelled)) {
    modelled.push_back(points[i]);
    values.push_back(scores[i] - consensus(*points[i]));
  }
  level_ = values.empty()
               ? 0
               : std::accumulate(values.begin(), values.end(), 0.0F) / static_cast<float>(values.size());
  // While everything has failed, the unknown is the better place.
  level_ += order.empty() || trials[order.front()].value ? pessimism_ : -1;
  for (float& value : values) value -= level_;

  // The weights follow the trials, a step for each; after a resumed search's many, they catch up.
  const std::size_t fresh = trials.size() - std::exchange(learnt_from_, trials.size());
  learnt_.learn(modelled, values,
                static_cast<int>(std::min<std::size_t>(fresh, 2 * fresh > trials.size() ? 12 : 3)));

  const Points pending = points.last(std::min(points.size() - trials.size(), most_pending));
  modelled.insert(modelled.end(), pending.begin(), pending.end());
  outlook_ = outlook;
  (outlook == Outlook::unlearnt ? unlearnt_ : learnt_).condition(modelled, values);
  best_ = order.empty() ? 0 : scores[order.front()];
  for (const Features* point : pending)
    best_ = std::min(best_, level_ + consensus(*point) + model().mean(*point));
}

std::vector<float> Surrogate::promise(Points points) const {
  std::vector<float> promises;
  promises.reserve(points.size());
  for (const Prediction& prediction : model().predict(points)) {
    const float expected = level_ + consensus(*points[promises.size()]) + prediction.mean;
    promises.push_back(log_expected_improvement(best_ - expected,
                                                prediction.deviation * (outlook_ == Outlook::bold ? 2 : 1)));
  }
  return promises;
}

}  // namespace kiln::detail
