#include "jit/search/atlas.hpp"

#include <algorithm>
#include <bit>

namespace kiln::detail {
namespace {

// Of a longer axis, the neighbours are the values 1, 2, 4, 8 ... steps away.
constexpr std::size_t longest_whole_axis = 32;
constexpr int double_moves = 256;

}  // namespace

Place& Atlas::at(const Candidate& candidate) {
  Place*& place = by_candidate_[candidate];
  if (place == nullptr) place = &places_.emplace_back(Place{candidate, surrogate_.describe(candidate)});
  return *place;
}

Place* Atlas::find(const Candidate& candidate) {
  if (const auto known = by_candidate_.find(candidate); known != by_candidate_.end()) return known->second;
  return search_.is_open(candidate) ? &at(candidate) : nullptr;
}

const std::vector<Place*>& Atlas::neighbours(Place& place) {
  if (place.neighbours) return *place.neighbours;
  std::vector<Place*>& found = place.neighbours.emplace();
  const auto add = [&](const Candidate& candidate) {
    if (Place* other = find(candidate); other != nullptr && other != &place) found.push_back(other);
  };
  const std::span<const Axis> axes = search_.axes(place.candidate.family);
  std::size_t movable = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::vector<std::int64_t>& values = axes[axis].values;
    movable += values.size() > 1 ? 1 : 0;
    Candidate other = place.candidate;
    const auto here = std::ranges::find(values, other.point[axis]);
    for (auto value = values.begin(); value != values.end(); ++value) {
      const auto steps = static_cast<std::size_t>(std::abs(value - here));
      other.point[axis] = *value;
      if (values.size() <= longest_whole_axis || std::has_single_bit(steps)) add(other);
    }
  }
  // Constraints can tie axes so that none moves alone.
  const bool is_hemmed_in = found.size() < movable;
  for (int move = 0; is_hemmed_in && move < double_moves && found.size() < 4 * movable; ++move)
    add(mutated(place.candidate, axes, 2, random_));
  return found;
}

}  // namespace kiln::detail
