// Small things that the strategies do with points.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "jit/support/random.hpp"
#include "kiln/strategy.hpp"

namespace kiln::detail {

struct CandidateHash {
  std::size_t operator()(const Candidate& candidate) const {
    std::uint64_t hash = candidate.family;
    for (const std::int64_t value : candidate.point)
      hash = (hash ^ (hash >> 29)) * 0x9E3779B97F4A7C15U + static_cast<std::uint64_t>(value);
    return hash;
  }
};

// Never iterated, so that a search does not depend on the standard library.
using CandidateSet = std::unordered_set<Candidate, CandidateHash>;
template <class T>
using CandidateMap = std::unordered_map<Candidate, T, CandidateHash>;

inline std::size_t pick(Random& random, std::size_t count) { return random.bits() % count; }

// With random values on `count` random axes.
inline Candidate mutated(Candidate candidate, std::span<const Axis> axes, std::size_t count, Random& random) {
  for (; count > 0 && !axes.empty(); --count) {
    const std::size_t axis = pick(random, axes.size());
    candidate.point[axis] = axes[axis].values[pick(random, axes[axis].values.size())];
  }
  return candidate;
}

// Draws from the families in turn.
class Draws {
 public:
  explicit Draws(SearchState& search) : search_(&search) {}

  std::optional<Candidate> operator()() {
    for (std::size_t asked = 0; asked < search_->families(); ++asked) {
      if (auto candidate = search_->draw(turn_++ % search_->families())) return candidate;
    }
    return std::nullopt;
  }

 private:
  SearchState* search_;
  std::size_t turn_ = 0;
};

}  // namespace kiln::detail
