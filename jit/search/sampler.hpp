// Random fitting points of one family, whatever its size and however few of its points fit.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/search/points.hpp"
#include "jit/search/space.hpp"

namespace kiln::detail {

class Sampler {
 public:
  // `listed`, if not null, holds all the points that fit.
  Sampler(const Space& space, std::size_t family, std::uint64_t seed, const std::vector<Candidate>* listed);

  // Never a point that it gave or was told of. Only a patient draw may take long.
  std::optional<Candidate> draw(bool patient);
  void tell(const Candidate& fitting);

 private:
  std::optional<Candidate> from_list();
  std::optional<Candidate> from_shuffle(std::uint64_t patience);
  std::optional<Candidate> from_walk();

  const Space* space_;
  Random random_;
  std::vector<const Candidate*> unlisted_;  // what is left of the list
  std::optional<Shuffled> shuffled_;        // until it has no more
  bool is_huge_ = false;
  CandidateSet seen_;
  std::vector<Candidate> footholds_;  // in a huge family
};

}  // namespace kiln::detail
