#include "jit/search/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/search/sampler.hpp"
#include "jit/search/strategies.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {

class Search::State final : public SearchState {
 public:
  State(const Space& space, SearchSetup setup) : space_(space), setup_(std::move(setup)) {
    for (std::size_t family = 0; family < families(); ++family)
      samplers_.emplace_back(space, family, setup_.seed, setup_.listed);
    for (Prior& prior : setup_.priors) {
      std::erase_if(prior, [&](const Observation& seen) {
        return seen.candidate.family >= families() ||
               seen.candidate.point.size() != axes(seen.candidate.family).size();
      });
      for (Observation& seen : prior) seen.value = to_minimize(seen.value);
    }
  }

  [[nodiscard]] std::size_t families() const override { return space_.families().size(); }
  [[nodiscard]] std::span<const Axis> axes(std::size_t family) const override {
    return space_.families()[checked(family)].axes;
  }
  [[nodiscard]] std::uint64_t seed() const override { return setup_.seed; }
  [[nodiscard]] std::span<const Observation> trials() const override { return trials_; }
  [[nodiscard]] std::span<const Candidate> pending() const override { return pending_; }
  [[nodiscard]] std::span<const Prior> priors() const override { return setup_.priors; }

  [[nodiscard]] bool is_open(const Candidate& candidate) const override {
    return !taken_.contains(candidate) && fits(candidate);
  }

  std::optional<Candidate> draw(std::size_t family) override {
    std::optional<Candidate> drawn = samplers_[checked(family)].draw(patient_);
    patient_ = patient_ && !drawn;
    return drawn;
  }

  std::optional<Candidate> propose() {
    std::optional<Candidate> chosen;
    for (; !chosen && started_ < setup_.starts.size(); ++started_) {
      if (is_open(setup_.starts[started_])) chosen = setup_.starts[started_];
    }
    if (!chosen) chosen = ask_strategy();
    if (!chosen) return std::nullopt;
    take(*chosen);
    pending_.push_back(*chosen);
    return chosen;
  }

  void report(const Candidate& candidate, std::optional<double> value) {
    if (std::erase(pending_, candidate) == 0) {
      if (!is_open(candidate)) return;
      take(candidate);
    }
    trials_.push_back({candidate, to_minimize(value)});
  }

 private:
  [[nodiscard]] std::size_t checked(std::size_t family) const {
    if (family < families()) return family;
    throw Error(ErrorKind::invalid_input,
                "the strategy asked for a kernel family that the search does not have");
  }

  [[nodiscard]] bool fits(const Candidate& candidate) const {
    if (setup_.listed != nullptr) return std::ranges::binary_search(*setup_.listed, candidate);
    return space_.on_axes(candidate) && space_.size(candidate.family) != 0 && space_.fits(candidate);
  }

  [[nodiscard]] std::optional<double> to_minimize(std::optional<double> value) const {
    if (!value || std::isnan(*value)) return std::nullopt;
    return setup_.maximize ? -*value : *value;
  }

  void take(const Candidate& candidate) {
    taken_.insert(candidate);
    samplers_[candidate.family].tell(candidate);
  }

  // A search that ends with its starts never pays for starting a strategy.
  std::optional<Candidate> ask_strategy() {
    patient_ = true;
    if (!proposer_)
      proposer_ =
          setup_.own_strategy ? setup_.own_strategy->start(*this) : start_named(setup_.strategy, *this);
    std::optional<Candidate> chosen = proposer_ ? proposer_() : std::nullopt;
    if (chosen && !is_open(*chosen)) {
      throw Error(ErrorKind::invalid_input,
                  "the strategy proposed a point that does not fit or was tried already; ask is_open first");
    }
    return chosen;
  }

  const Space& space_;
  SearchSetup setup_;
  std::vector<Sampler> samplers_;
  CandidateSet taken_;
  std::vector<Observation> trials_;
  std::vector<Candidate> pending_;
  std::size_t started_ = 0;
  bool patient_ = true;
  Strategy::Proposer proposer_;
};

Search::Search(const Space& space, SearchSetup setup) {
  if (!setup.own_strategy) check_strategy(setup.strategy);
  state_ = std::make_unique<State>(space, std::move(setup));
}

Search::~Search() = default;

std::optional<Candidate> Search::propose() { return state_->propose(); }

void Search::report(const Candidate& candidate, std::optional<double> value) {
  state_->report(candidate, value);
}

}  // namespace kiln::detail
