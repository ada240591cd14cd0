// A steady-state genetic search. The population is the best trials so far; a child takes each axis from one
// of two parents, and then mutates until it is new.
#include <algorithm>

#include "jit/search/points.hpp"
#include "jit/search/strategies.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t population_size = 12;
constexpr std::size_t breeding_tries = 64;

class Genetic {
 public:
  explicit Genetic(SearchState& search) : search_(&search), draws_(search), random_(search.seed()) {}

  std::optional<Candidate> operator()() {
    const std::span<const Observation> trials = search_->trials();
    for (; read_ < trials.size(); ++read_) admit(trials[read_]);
    if (trials.size() < population_size || population_.empty()) return draws_();
    for (std::size_t tries = 0; tries < breeding_tries; ++tries) {
      if (Candidate child = breed(pick(random_, 2) + tries / 16); search_->is_open(child)) return child;
    }
    return draws_();
  }

 private:
  void admit(const Observation& trial) {
    if (!trial.value) return;
    population_.insert(std::ranges::upper_bound(population_, trial.value, {}, &Observation::value), trial);
    if (population_.size() > population_size) population_.pop_back();
  }

  // The better of two.
  const Candidate& parent() {
    const std::size_t first = pick(random_, population_.size());
    return population_[std::min(first, pick(random_, population_.size()))].candidate;
  }

  Candidate breed(std::size_t mutations) {
    Candidate child = parent();
    const Candidate& other = parent();
    for (std::size_t axis = 0; other.family == child.family && axis < child.point.size(); ++axis) {
      if (pick(random_, 2) == 0) child.point[axis] = other.point[axis];
    }
    return mutated(child, search_->axes(child.family), mutations, random_);
  }

  SearchState* search_;
  Draws draws_;
  Random random_;
  std::vector<Observation> population_;  // the best first
  std::size_t read_ = 0;
};

}  // namespace

Strategy::Proposer start_genetic(SearchState& search) { return Genetic(search); }

}  // namespace kiln::detail
