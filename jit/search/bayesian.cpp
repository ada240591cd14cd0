// Tries the point of which the surrogate expects the most improvement. It looks for that point near the best
// trials, among random ones and among earlier runners-up, and climbs from the most promising. So a choice
// costs the same in a space of any size.
#include <algorithm>
#include <memory>
#include <utility>

#include "jit/search/atlas.hpp"
#include "jit/search/scores.hpp"
#include "jit/search/strategies.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t random_trials = 5;  // in a search with nothing else to go on
constexpr std::size_t leaders = 3;
constexpr std::size_t random_places = 64;
constexpr std::size_t places_of_each_prior = 16;
constexpr std::size_t climbs = 3;
constexpr std::size_t runners_up = 24;

// A search that has stopped improving may be held by what its model has learnt, so it doubts that in turns.
Outlook outlook_for(std::size_t round, std::size_t trials_since_best) {
  if (round % 3 == 0 && trials_since_best >= 8) return Outlook::unlearnt;
  return round % 3 == 1 && trials_since_best >= 20 ? Outlook::bold : Outlook::learnt;
}

class Bayesian {
 public:
  explicit Bayesian(SearchState& search)
      : search_(search),
        draws_(search),
        random_(search.seed()),
        surrogate_(search),
        atlas_(search, surrogate_, random_),
        is_guided_(!search.trials().empty() || !search.pending().empty() ||
                   !surrogate_.precedents().empty()) {}

  std::optional<Candidate> propose() {
    const std::span<const Observation> trials = search_.trials();
    while (tried_.size() < trials.size()) tried_.push_back(&close(trials[tried_.size()].candidate));
    for (const Candidate& candidate : search_.pending()) close(candidate);
    const std::size_t made = trials.size() + search_.pending().size();
    const bool is_blind = trials.empty() && surrogate_.precedents().empty();
    if (is_blind || (!is_guided_ && made < std::max(random_trials, search_.families()))) {
      if (auto candidate = draws_()) return candidate;
    }
    std::erase_if(shortlist_, [](const Place* place) { return !place->open; });
    // Late in a long search one more result changes little, so a round serves for several trials.
    if (shortlist_.empty() || made >= next_round_at_) {
      hold_round();
      next_round_at_ = made + std::max<std::size_t>(made / 64, 1);
    }
    if (shortlist_.empty()) return std::nullopt;
    return shortlist_.front()->candidate;
  }

 private:
  Place& close(const Candidate& candidate) {
    Place& place = atlas_.at(candidate);
    place.open = false;
    return place;
  }

  void hold_round() {
    ++round_;
    const std::vector<std::size_t> order = best_first(search_.trials());
    std::vector<const Features*> points;
    points.reserve(tried_.size() + search_.pending().size());
    for (const Place* place : tried_) points.push_back(&place->features);
    for (const Candidate& candidate : search_.pending()) points.push_back(&atlas_.at(candidate).features);
    surrogate_.update(search_.trials(), order, points,
                      outlook_for(round_, order.empty() ? 0 : order.size() - 1 - order.front()));

    std::vector<Place*> places = std::exchange(shortlist_, {});
    for (std::size_t i = 0; i < std::min(order.size(), leaders); ++i)
      add_neighbours(*tried_[order[i]], places);
    add_random(places);
    add_precedents(places);
    rate(places);
    if (shortlist_.empty()) rate_all();
    for (std::size_t climb = 0; climb < climbs; ++climb) {
      const auto from =
          std::ranges::find_if(shortlist_, [&](const Place* place) { return place->left_in != round_; });
      if (from == shortlist_.end()) break;
      places.clear();
      add_neighbours(**from, places);
      rate(places);
    }
    shortlist_.resize(std::min(shortlist_.size(), runners_up + tried_.size() / 32));
  }

  void add_neighbours(Place& place, std::vector<Place*>& places) {
    place.left_in = round_;
    std::ranges::copy(atlas_.neighbours(place), std::back_inserter(places));
  }

  // Once the draws are used up, every point is in the atlas.
  void add_random(std::vector<Place*>& places) {
    for (std::size_t i = 0; i < random_places; ++i) {
      if (const std::optional<Candidate> candidate = draws_()) {
        places.push_back(&atlas_.at(*candidate));
      } else if (!atlas_.places().empty()) {
        places.push_back(&atlas_.places()[pick(random_, atlas_.places().size())]);
      }
    }
  }

  void add_precedents(std::vector<Place*>& places) {
    for (const Precedent& precedent : surrogate_.precedents()) {
      const std::size_t wanted = places.size() + places_of_each_prior;
      for (const Observation& seen : precedent.ranking()) {
        if (places.size() == wanted || !seen.value) break;
        if (Place* place = atlas_.find(seen.candidate); place != nullptr && place->open)
          places.push_back(place);
      }
    }
  }

  void rate_all() {
    std::vector<Place*> places;
    for (Place& place : atlas_.places()) places.push_back(&place);
    rate(places);
  }

  void rate(std::vector<Place*> places) {
    std::erase_if(places, [&](Place* place) {
      return !place->open || std::exchange(place->rated_in, round_) == round_;
    });
    std::vector<const Features*> points;
    points.reserve(places.size());
    for (const Place* place : places) points.push_back(&place->features);
    const std::vector<float> promises = surrogate_.promise(points);
    for (std::size_t i = 0; i < places.size(); ++i) places[i]->promise = promises[i];
    shortlist_.insert(shortlist_.end(), places.begin(), places.end());
    std::ranges::stable_sort(shortlist_, std::greater{}, &Place::promise);
  }

  SearchState& search_;
  Draws draws_;
  Random random_;
  Surrogate surrogate_;
  Atlas atlas_;
  bool is_guided_;  // by starts, earlier trials or priors
  std::vector<Place*> tried_;
  std::vector<Place*> shortlist_;  // the most promising first
  std::size_t round_ = 0;
  std::size_t next_round_at_ = 0;
};

}  // namespace

Strategy::Proposer start_bayesian(SearchState& search) {
  return [bayesian = std::make_shared<Bayesian>(search)] { return bayesian->propose(); };
}

}  // namespace kiln::detail
