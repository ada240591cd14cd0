// The model of one search: what it expects of a point, from its trials and from earlier searches.
#pragma once

#include <span>
#include <vector>

#include "jit/search/encoding.hpp"
#include "jit/search/precedent.hpp"

namespace kiln::detail {

enum class Outlook {
  learnt,
  unlearnt,  // with every axis taken to matter, whatever the trials say
  bold,      // with twice the uncertainty
};

class Surrogate {
 public:
  using Points = GaussianProcess::Points;

  explicit Surrogate(const SearchState& search);
  Surrogate(const Surrogate&) = delete;
  Surrogate& operator=(const Surrogate&) = delete;

  [[nodiscard]] std::span<const Precedent> precedents() const { return precedents_; }
  Features describe(const Candidate& candidate);

  // `points` are those of the trials and then the pending ones. `order` ranks the trials.
  void update(std::span<const Observation> trials, std::span<const std::size_t> order, Points points,
              Outlook outlook);
  // The logarithm of each point's expected improvement on the best so far.
  [[nodiscard]] std::vector<float> promise(Points points) const;

 private:
  [[nodiscard]] std::vector<Term> terms(float distance_scale) const;
  [[nodiscard]] const GaussianProcess& model() const {
    return outlook_ == Outlook::unlearnt ? unlearnt_ : learnt_;
  }
  [[nodiscard]] float consensus(const Features& point) const;

  Encoding encoding_;
  std::vector<Precedent> precedents_;
  // Of what is left of a score after the priors' consensus and a level.
  GaussianProcess learnt_;
  GaussianProcess unlearnt_;
  float pessimism_;
  Outlook outlook_ = Outlook::learnt;
  std::size_t learnt_from_ = 0;
  float level_ = 0;
  float best_ = 0;
};

}  // namespace kiln::detail
