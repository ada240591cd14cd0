#include "jit/search/strategies.hpp"

#include <array>
#include <string_view>

#include "jit/search/points.hpp"
#include "jit/search/search.hpp"
#include "kiln/names.hpp"

namespace kiln {
namespace detail {
namespace {

// Family by family, with the last axis turning fastest.
class Exhaustive {
 public:
  explicit Exhaustive(SearchState& search) : search_(&search) {}

  std::optional<Candidate> operator()() {
    for (; family_ < search_->families(); ++family_, number_ = 0) {
      if (auto candidate = next_of(search_->axes(family_))) return candidate;
    }
    return std::nullopt;
  }

 private:
  std::optional<Candidate> next_of(std::span<const Axis> axes) {
    double size = 1;
    for (const Axis& axis : axes) size *= static_cast<double>(axis.values.size());
    // Counting through a huge family may take hours to reach a point that fits.
    if (size > Space::most_visited) return search_->draw(family_);
    Candidate candidate{family_, Point(axes.size())};
    while (static_cast<double>(number_) < size) {
      std::size_t rest = number_++;
      for (std::size_t axis = axes.size(); axis-- > 0; rest /= axes[axis].values.size())
        candidate.point[axis] = axes[axis].values[rest % axes[axis].values.size()];
      if (search_->is_open(candidate)) return candidate;
    }
    return std::nullopt;
  }

  SearchState* search_;
  std::size_t family_ = 0;
  std::size_t number_ = 0;
};

struct NamedStrategy {
  std::string_view name;
  Strategy::Proposer (*start)(SearchState&);
};

constexpr auto strategies = std::to_array<NamedStrategy>({
    {"bayesian", start_bayesian},
    {"genetic", start_genetic},
    {"random", [](SearchState& search) -> Strategy::Proposer { return Draws(search); }},
    {"exhaustive", [](SearchState& search) -> Strategy::Proposer { return Exhaustive(search); }},
});

const NamedStrategy& find_strategy(const std::string& name) {
  return strategies[match_name(name, strategy_names(), "strategy")];
}

}  // namespace

void check_strategy(const std::string& name) { find_strategy(name); }

Strategy::Proposer start_named(const std::string& name, SearchState& search) {
  return find_strategy(name).start(search);
}

}  // namespace detail

std::vector<std::string> strategy_names() {
  std::vector<std::string> names;
  names.reserve(detail::strategies.size());
  for (const auto& strategy : detail::strategies) names.emplace_back(strategy.name);
  return names;
}

}  // namespace kiln
