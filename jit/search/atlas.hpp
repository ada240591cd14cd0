// The points that a model-based search has come across, with their features and their neighbours.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "jit/search/points.hpp"
#include "jit/search/surrogate.hpp"

namespace kiln::detail {

struct Place {
  Candidate candidate;
  Features features;
  bool open = true;
  std::optional<std::vector<Place*>> neighbours = {};
  std::size_t rated_in = 0;  // the last round that rated it
  std::size_t left_in = 0;   // the last that rated its neighbours
  float promise = 0;
};

class Atlas {
 public:
  Atlas(const SearchState& search, Surrogate& surrogate, Random& random)
      : search_(search), surrogate_(surrogate), random_(random) {}

  // The point must fit.
  Place& at(const Candidate& candidate);
  // Null unless it is open or was when it was first met.
  Place* find(const Candidate& candidate);
  const std::vector<Place*>& neighbours(Place& place);
  [[nodiscard]] std::deque<Place>& places() { return places_; }

 private:
  const SearchState& search_;
  Surrogate& surrogate_;
  Random& random_;
  std::deque<Place> places_;
  CandidateMap<Place*> by_candidate_;
};

}  // namespace kiln::detail
