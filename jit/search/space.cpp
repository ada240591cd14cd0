#include "jit/search/space.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <range/v3/iterator/operations.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/iota.hpp>
#include <range/v3/view/transform.hpp>
#include <utility>

#include "jit/support/random.hpp"
#include "kiln/error.hpp"
#include "kiln/space.hpp"

namespace kiln {
namespace detail {
namespace {

constexpr std::uint64_t largest_space = std::uint64_t{1} << 62;
// How far to look for a stand-in when a family's start does not fit.
constexpr std::uint64_t longest_scan = 100'000;
// Of a family that is too large to count.
constexpr std::uint64_t counted_sample = 1'000'000;

void decode(const Family& family, std::uint64_t number, Point& point) {
  point.clear();
  for (const Axis& axis : family.axes) {
    point.push_back(axis.values[number % axis.values.size()]);
    number /= axis.values.size();
  }
}

std::optional<std::int64_t> number_on(const Axis& axis, const Value& value) {
  if (!axis.labels.empty()) return std::ranges::find(axis.labels, to_string(value)) - axis.labels.begin();
  const auto* number = std::get_if<std::int64_t>(&value);
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

auto fitting_points(const Space& space, std::size_t family, std::uint64_t among_first) {
  return ranges::views::iota(std::uint64_t{0}, among_first) |
         ranges::views::transform(
             [&space, family](std::uint64_t number) { return space.at(family, number); }) |
         ranges::views::filter([&space](const Candidate& candidate) { return space.fits(candidate); });
}

}  // namespace

Space::Space(std::span<const Family> families, std::int64_t extent, const DeviceLimits& limits)
    : families_(families), extent_(extent), limits_(limits) {}

Plan Space::plan(const Candidate& candidate) const {
  return families_[candidate.family].plan(candidate.point, extent_, limits_);
}

bool Space::fits(const Candidate& candidate) const {
  if (!families_[candidate.family].fits(candidate.point, extent_, limits_)) return false;
  return limits_.kind == DeviceKind::cpu || std::ranges::all_of(plan(candidate), [&](const Stage& stage) {
           return std::cmp_less_equal(std::uint64_t{stage.block.x} * stage.block.y * stage.block.z,
                                      limits_.max_threads_per_block) &&
                  std::cmp_less_equal(stage.shared_bytes, limits_.max_shared_bytes);
         });
}

bool Space::on_axes(const Candidate& candidate) const {
  const auto has = [](const Axis& axis, std::int64_t value) {
    return std::ranges::find(axis.values, value) != axis.values.end();
  };
  return candidate.family < families_.size() &&
         std::ranges::equal(families_[candidate.family].axes, candidate.point, has);
}

std::uint64_t Space::size(std::size_t family) const {
  std::uint64_t points = families_[family].runs_on == limits_.kind ? 1 : 0;
  for (const Axis& axis : families_[family].axes) {
    if (__builtin_mul_overflow(points, axis.values.size(), &points) || points > largest_space) {
      throw Error(ErrorKind::invalid_input, "kernel " + families_[family].name + " has over 2^62 points");
    }
  }
  return points;
}

Candidate Space::at(std::size_t family, std::uint64_t number) const {
  Candidate candidate{family, {}};
  decode(families_[family], number, candidate.point);
  return candidate;
}

std::uint64_t Space::count_fitting(std::size_t family) const {
  if (size(family) <= most_visited) {
    auto points = fitting_points(*this, family, size(family));
    return static_cast<std::uint64_t>(ranges::distance(points));
  }
  Shuffled sample(*this, family, 0);
  double fitting = 0;
  for (std::uint64_t i = 0; i < counted_sample; ++i) fitting += sample.next(1) ? 1 : 0;
  const auto estimate =
      static_cast<std::uint64_t>(fitting / counted_sample * static_cast<double>(size(family)));
  return estimate == 0 && default_of(family) ? 1 : estimate;
}

std::optional<Candidate> Space::default_of(std::size_t family) const {
  if (size(family) == 0) return std::nullopt;
  Candidate start{family, families_[family].start(extent_, limits_)};
  if (on_axes(start) && fits(start)) return start;
  const auto distance = [&](const Candidate& other) {
    return std::inner_product(start.point.begin(), start.point.end(), other.point.begin(), 0, std::plus{},
                              std::not_equal_to{});
  };
  std::optional<Candidate> nearest;
  Candidate candidate{family, {}};
  const std::uint64_t scanned = std::min(size(family), longest_scan);
  for (std::uint64_t number = 0; number < scanned && (!nearest || distance(*nearest) > 1); ++number) {
    decode(families_[family], number, candidate.point);
    if ((!nearest || distance(candidate) < distance(*nearest)) && fits(candidate)) nearest = candidate;
  }
  return nearest || size(family) <= longest_scan ? nearest : Shuffled(*this, family, 0).next();
}

std::vector<Candidate> Space::defaults() const {
  std::vector<Candidate> found;
  for (std::size_t family = 0; family < families_.size(); ++family) {
    if (auto candidate = default_of(family)) found.push_back(std::move(*candidate));
  }
  std::ranges::stable_partition(found, [&](const Candidate& candidate) {
    const Family& family = families_[candidate.family];
    return !family.preferred || family.preferred(extent_, limits_);
  });
  return found;
}

Fields Space::params(const Candidate& candidate) const {
  Fields fields;
  for (const Axis& axis : families_[candidate.family].axes) {
    const std::int64_t value = candidate.point[fields.size()];
    fields.push_back({axis.name, axis.labels.empty() ? Value(value) : axis.labels.at(value)});
  }
  return fields;
}

std::optional<Candidate> Space::find(const std::string& kernel, const Fields& params) const {
  const auto family = std::ranges::find_if(
      families_, [&](const Family& f) { return f.name == kernel && f.runs_on == limits_.kind; });
  if (family == families_.end()) return std::nullopt;
  // A parameter that the stored tuning lacks was appended since, and takes its default.
  Candidate candidate{static_cast<std::size_t>(family - families_.begin()), family->start(extent_, limits_)};
  for (const Field& field : params) {
    const auto axis = std::ranges::find(family->axes, field.name, &Axis::name);
    const auto number = axis != family->axes.end() ? number_on(*axis, field.value) : std::nullopt;
    if (!number) return std::nullopt;
    candidate.point[static_cast<std::size_t>(axis - family->axes.begin())] = *number;
  }
  if (!on_axes(candidate)) return std::nullopt;
  return candidate;
}

Shuffled::Shuffled(const Space& space, std::size_t family, std::uint64_t seed)
    : space_(&space), family_(family), size_(space.size(family)) {
  Random random(seed * 1000003 + family);
  for (std::uint64_t& key : keys_) key = random.bits();
}

// Each round permutes the numbers below a power of two. Going on until the result is below the size leaves a
// permutation of those.
std::uint64_t Shuffled::scrambled(std::uint64_t number) const {
  const std::uint64_t mask = std::bit_ceil(size_) - 1;
  const int shift = std::popcount(mask) / 2 + 1;
  do {
    for (const std::uint64_t key : keys_) {
      number = (number * (key | 1) + (key >> 32)) & mask;
      number ^= number >> shift;
    }
  } while (number >= size_);
  return number;
}

std::optional<Candidate> Shuffled::next(std::uint64_t patience) {
  Candidate candidate{family_, {}};
  for (; visited_ < size_ && patience > 0; --patience) {
    decode(space_->families()[family_], scrambled(visited_++), candidate.point);
    if (space_->fits(candidate)) return candidate;
  }
  return std::nullopt;
}

}  // namespace detail

std::vector<KernelSpace> describe_space(const Task& task, const DeviceLimits& limits) {
  const detail::Space space(task.families, std::max<std::int64_t>(task.extent.max, 1), limits);
  std::vector<KernelSpace> kernels;
  for (std::size_t i = 0; i < task.families.size(); ++i) {
    const Family& family = task.families[i];
    if (family.runs_on == limits.kind)
      kernels.push_back({family.name, family.runs_on, family.axes, space.count_fitting(i),
                         space.size(i) > detail::Space::most_visited});
  }
  return kernels;
}

}  // namespace kiln
