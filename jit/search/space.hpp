// The points of a task's kernels that fit one extent on one device. Points are computed from their numbers
// and never listed, so a space's size costs nothing until it is counted.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kiln/strategy.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

using kiln::Candidate;

class Space {
 public:
  // No step looks at more of a family's points than this.
  static constexpr std::uint64_t most_visited = std::uint64_t{1} << 24;

  // `families` must outlive it.
  Space(std::span<const Family> families, std::int64_t extent, const DeviceLimits& limits);

  [[nodiscard]] std::span<const Family> families() const { return families_; }
  [[nodiscard]] std::int64_t extent() const { return extent_; }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }

  [[nodiscard]] Plan plan(const Candidate& candidate) const;
  [[nodiscard]] bool fits(const Candidate& candidate) const;
  [[nodiscard]] bool on_axes(const Candidate& candidate) const;

  // Of all of a family's points, whether they fit or not.
  [[nodiscard]] std::uint64_t size(std::size_t family) const;
  [[nodiscard]] Candidate at(std::size_t family, std::uint64_t number) const;
  // Estimated from a sample if the family has more than `most_visited` points.
  [[nodiscard]] std::uint64_t count_fitting(std::size_t family) const;

  // Each family's default, in order of preference: its start, or the nearest point to that which fits.
  [[nodiscard]] std::vector<Candidate> defaults() const;

  [[nodiscard]] Fields params(const Candidate& candidate) const;
  // Empty if the kernel, a parameter or one of its values is no longer there.
  [[nodiscard]] std::optional<Candidate> find(const std::string& kernel, const Fields& params) const;

 private:
  [[nodiscard]] std::optional<Candidate> default_of(std::size_t family) const;

  std::span<const Family> families_;
  std::int64_t extent_;
  DeviceLimits limits_;
};

// Visits each fitting point of one family once, in an order that the seed decides.
class Shuffled {
 public:
  Shuffled(const Space& space, std::size_t family, std::uint64_t seed);
  // Gives up for now after `patience` points that do not fit.
  std::optional<Candidate> next(std::uint64_t patience = Space::most_visited);

 private:
  [[nodiscard]] std::uint64_t scrambled(std::uint64_t number) const;

  const Space* space_;
  std::size_t family_;
  std::uint64_t size_;
  std::uint64_t visited_ = 0;
  std::array<std::uint64_t, 4> keys_{};
};

}  // namespace kiln::detail
