#include "jit/search/search.hpp"

#include <map>
#include <set>

#include "kiln/names.hpp"

namespace kiln {

std::vector<std::string> strategy_names() { return {"bayesian", "genetic", "random", "exhaustive"}; }

namespace detail {

// Climbs from the best point, with a random one every fifth trial.
class Search::State {
 public:
  State(const Space& space, SearchSetup setup) : space_(space), setup_(std::move(setup)) {
    for (std::size_t family = 0; family < space.families().size(); ++family)
      shuffles_.emplace_back(space, family, setup_.seed);
  }

  std::optional<Candidate> propose() {
    for (const Candidate& start : setup_.starts) {
      if (space_.on_axes(start) && space_.fits(start) && taken_.insert(start).second) return start;
    }
    std::optional<Candidate> chosen;
    if (taken_.size() % 5 == 4) chosen = untried_random();
    if (!chosen) chosen = untried_neighbour();
    if (!chosen) chosen = untried_random();
    if (chosen) taken_.insert(*chosen);
    return chosen;
  }

  void report(const Candidate& candidate, std::optional<double> value) {
    taken_.insert(candidate);
    if (value) frontier_.emplace(setup_.maximize ? -*value : *value, candidate);
  }

 private:
  std::optional<Candidate> untried_neighbour() {
    for (; !frontier_.empty(); frontier_.erase(frontier_.begin())) {
      for (const Candidate& neighbour : space_.neighbours(frontier_.begin()->second)) {
        if (!taken_.contains(neighbour)) return neighbour;
      }
    }
    return std::nullopt;
  }

  std::optional<Candidate> untried_random() {
    for (std::size_t tried = 0; tried < shuffles_.size(); ++tried) {
      Shuffled& shuffle = shuffles_[turn_++ % shuffles_.size()];
      while (auto candidate = shuffle.next()) {
        if (!taken_.contains(*candidate)) return candidate;
      }
    }
    return std::nullopt;
  }

  const Space& space_;
  SearchSetup setup_;
  std::vector<Shuffled> shuffles_;
  std::set<Candidate> taken_;
  std::multimap<double, Candidate> frontier_;
  std::size_t turn_ = 0;
};

void check_strategy(const std::string& name) { match_name(name, strategy_names(), "strategy"); }

Search::Search(const Space& space, SearchSetup setup)
    : state_(std::make_unique<State>(space, std::move(setup))) {}

Search::Search(const Space& space, std::vector<Candidate> starts, std::uint64_t seed)
    : Search(space, SearchSetup{.seed = seed, .starts = std::move(starts)}) {}

Search::~Search() = default;

std::optional<Candidate> Search::propose() { return state_->propose(); }

void Search::report(const Candidate& candidate, std::optional<double> value) {
  state_->report(candidate, value);
}

}  // namespace detail
}  // namespace kiln
