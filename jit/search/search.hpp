// Chooses what to try next, from points and values alone. The tuner and `replay` both search with it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/search/space.hpp"
#include "kiln/strategy.hpp"

namespace kiln::detail {

struct SearchSetup {
  std::string strategy = "bayesian";
  std::shared_ptr<const Strategy> own_strategy = {};  // counts if set
  std::uint64_t seed = 1;
  bool maximize = false;
  // Proposed first, in this order. Repeats and points that do not fit are passed over.
  std::vector<Candidate> starts = {};
  std::vector<Prior> priors = {};  // with values as measured
  // All the points that fit, sorted, where a list of them exists anyway. It must outlive the search.
  const std::vector<Candidate>* listed = nullptr;
};

// Throws invalid_input, with the nearest right name, unless a strategy has this one.
void check_strategy(const std::string& name);

class Search {
 public:
  // `space` must outlive it.
  Search(const Space& space, SearchSetup setup);
  ~Search();

  // Never the same point twice, nor one that was reported. Empty when none is left. It may be called again
  // before the result is reported.
  std::optional<Candidate> propose();
  // The objective as measured, or nothing if the point failed. The point need not have been proposed: that is
  // how a search resumes. Only a point's first report counts.
  void report(const Candidate& candidate, std::optional<double> value);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln::detail
