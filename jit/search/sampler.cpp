#include "jit/search/sampler.hpp"

#include <utility>

namespace kiln::detail {
namespace {

constexpr std::uint64_t largest_scanned = 1 << 18;
constexpr int quick_tries = 128;

}  // namespace

Sampler::Sampler(const Space& space, std::size_t family, std::uint64_t seed,
                 const std::vector<Candidate>* listed)
    : space_(&space), random_(Random(seed + family).bits()) {
  if (listed == nullptr) {
    shuffled_.emplace(space, family, seed);
    is_huge_ = space.size(family) > largest_scanned;
    return;
  }
  for (const Candidate& candidate : *listed) {
    if (candidate.family == family) unlisted_.push_back(&candidate);
  }
}

std::optional<Candidate> Sampler::draw(bool patient) {
  std::optional<Candidate> found = from_list();
  if (!found && is_huge_) found = from_shuffle(quick_tries);
  if (!found) found = from_walk();
  if (!found && (patient || !is_huge_)) {
    found = from_shuffle(Space::most_visited);
    if (!found) shuffled_.reset();
  }
  if (found) tell(*found);
  return found;
}

void Sampler::tell(const Candidate& fitting) {
  if (seen_.insert(fitting).second && is_huge_) footholds_.push_back(fitting);
}

std::optional<Candidate> Sampler::from_list() {
  while (!unlisted_.empty()) {
    const Candidate* candidate = std::exchange(unlisted_[pick(random_, unlisted_.size())], unlisted_.back());
    unlisted_.pop_back();
    if (!seen_.contains(*candidate)) return *candidate;
  }
  return std::nullopt;
}

std::optional<Candidate> Sampler::from_shuffle(std::uint64_t patience) {
  if (!shuffled_) return std::nullopt;
  std::optional<Candidate> candidate = shuffled_->next(patience);
  while (candidate && seen_.contains(*candidate)) candidate = shuffled_->next(patience);
  return candidate;
}

// Where few points fit, most of them lie beside others that do.
std::optional<Candidate> Sampler::from_walk() {
  if (footholds_.empty()) return std::nullopt;
  Candidate here = footholds_[pick(random_, footholds_.size())];
  const std::vector<Axis>& axes = space_->families()[here.family].axes;
  for (int step = 0; step < 2 * quick_tries; ++step) {
    Candidate next = mutated(here, axes, 1 + pick(random_, 3), random_);
    if (space_->fits(next)) here = std::move(next);
  }
  return seen_.contains(here) ? std::nullopt : std::optional(here);
}

}  // namespace kiln::detail
