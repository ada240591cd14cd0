// How a search chooses what to try next. Implement Strategy, and set Options::own_strategy.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kiln/task.hpp"

namespace kiln {

struct Candidate {
  std::size_t family = 0;
  Point point;

  friend auto operator<=>(const Candidate&, const Candidate&) = default;
};

struct Observation {
  Candidate candidate;
  std::optional<double> value;  // empty: it failed
};

// The trials of one other search of the same kernels, on another shape or device. Its values compare only
// with each other, and its points need not fit here, nor lie on the axes.
using Prior = std::vector<Observation>;

// One search, as its strategy sees it. Lower values are better: an objective to maximize comes negated.
class SearchState {
 public:
  virtual ~SearchState() = default;

  [[nodiscard]] virtual std::size_t families() const = 0;
  [[nodiscard]] virtual std::span<const Axis> axes(std::size_t family) const = 0;
  [[nodiscard]] virtual std::uint64_t seed() const = 0;

  // Whether it is on the axes, meets the constraints, and was neither proposed nor tried before.
  [[nodiscard]] virtual bool is_open(const Candidate& candidate) const = 0;
  // An open point of one family at random, never the same twice. Empty if none can be found. Where few points
  // of a huge family fit, only the first draw for each proposal looks for long.
  virtual std::optional<Candidate> draw(std::size_t family) = 0;

  // In the order of their results. The list only grows.
  [[nodiscard]] virtual std::span<const Observation> trials() const = 0;
  // Proposed, with no result yet: variants are compiled in batches.
  [[nodiscard]] virtual std::span<const Candidate> pending() const = 0;
  [[nodiscard]] virtual std::span<const Prior> priors() const = 0;
};

class Strategy {
 public:
  // Gives an open point each time that it is called, or nothing to end the search.
  using Proposer = std::function<std::optional<Candidate>()>;

  virtual ~Strategy() = default;

  // Called once for each search, perhaps from several threads. `search` outlives the result. kiln tries the
  // kernels' defaults before it asks for the first point.
  [[nodiscard]] virtual Proposer start(SearchState& search) const = 0;
};

// The names that Options::strategy takes, the default first.
std::vector<std::string> strategy_names();

}  // namespace kiln
