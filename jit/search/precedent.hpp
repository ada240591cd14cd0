// What one earlier search, on another shape or device, says of every point.
#pragma once

#include <optional>
#include <vector>

#include "jit/search/encoding.hpp"
#include "jit/search/points.hpp"

namespace kiln::detail {

class Precedent {
 public:
  // `encoding` must outlive it.
  Precedent(const Prior& prior, const SearchState& search, const Encoding& encoding);

  // Its points on this search's axes, the best first.
  [[nodiscard]] const std::vector<Observation>& ranking() const { return ranking_; }
  // Its normal score of the point, predicted if it did not try it. `features` begin with the point's
  // encoding.
  float score(const Candidate& candidate, const Features& features);

 private:
  void fit();

  const Encoding* encoding_;
  std::vector<Observation> ranking_;
  CandidateMap<float> scores_;
  std::vector<Features> fitted_;
  std::optional<GaussianProcess> model_;
};

}  // namespace kiln::detail
