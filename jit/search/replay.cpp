#include "kiln/replay.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/formats/text.hpp"
#include "jit/search/recorded_space.hpp"
#include "jit/search/search.hpp"
#include "kiln/error.hpp"

namespace kiln {
namespace {

class Scale {
 public:
  Scale(const Recording& recording, bool maximize) : trials_(recording.trials), maximize_(maximize) {
    std::optional<std::size_t> worst;
    for (std::size_t row = 0; row < trials_.size(); ++row) {
      if (beats(row, optimum_)) optimum_ = row;
      if (passed(row) && (!worst || beats(*worst, row))) worst = row;
    }
    if (!optimum_) detail::refuse_file(recording.name, "every result in it failed, so it has no optimum");
    worst_ = *trials_[*worst].value;
  }

  [[nodiscard]] std::size_t optimum() const { return *optimum_; }

  [[nodiscard]] bool beats(std::size_t row, std::optional<std::size_t> other) const {
    if (!passed(row) || !other) return passed(row);
    return maximize_ ? trials_[row].value > trials_[*other].value
                     : trials_[row].value < trials_[*other].value;
  }

  [[nodiscard]] double fraction(std::optional<std::size_t> row) const {
    if (!row) return 0;
    const double found = *trials_[*row].value;
    const double best = *trials_[*optimum_].value;
    if (found == best) return 1;
    if (best > 0 && worst_ > 0) return std::min(found, best) / std::max(found, best);
    return (found / 2 - worst_ / 2) / (best / 2 - worst_ / 2);  // halves, which cannot overflow
  }

 private:
  [[nodiscard]] bool passed(std::size_t row) const { return std::isfinite(trials_[row].value.value_or(NAN)); }

  const std::vector<RecordedTrial>& trials_;
  bool maximize_;
  std::optional<std::size_t> optimum_;
  double worst_ = 0;
};

}  // namespace

Replay replay(const Recording& recording, const ReplayOptions& options) {
  if (options.trials < 1 || options.seeds < 1)
    throw Error(ErrorKind::invalid_input, "a replay needs at least one trial and one seed");
  const Scale scale(recording, options.maximize);
  const detail::RecordedSpace recorded(recording);
  const detail::Space space = recorded.space();
  detail::SearchSetup setup{.strategy = options.strategy,
                            .own_strategy = options.own_strategy,
                            .maximize = options.maximize,
                            .listed = &recorded.points()};
  for (const Recording& prior : options.priors) setup.priors.push_back(recorded.adopt(prior));

  Replay result{.optimum = scale.optimum()};
  while (std::cmp_less(result.runs.size(), options.seeds)) {
    setup.seed = options.seed + result.runs.size();
    ReplayRun& run = result.runs.emplace_back(ReplayRun{setup.seed});
    detail::Search search(space, setup);
    while (std::cmp_less(run.tried.size(), options.trials)) {
      const std::optional<Candidate> next = search.propose();
      if (!next) break;
      const std::size_t row = run.tried.emplace_back(recorded.row_of(*next));
      search.report(*next, recording.trials[row].value);
      if (scale.beats(row, run.best)) run.best = row;
    }
    run.fraction_of_optimum = scale.fraction(run.best);
    result.fraction_of_optimum += run.fraction_of_optimum;
  }
  result.fraction_of_optimum /= options.seeds;
  return result;
}

}  // namespace kiln
