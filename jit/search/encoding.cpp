#include "jit/search/encoding.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <utility>

namespace kiln::detail {
namespace {

using enum Term::Kind;

// Each feature's share of the distance before anything is learnt, in a space of six axes.
constexpr float usual_axes = 6;
constexpr float position_weight = 0.7F;
constexpr float switch_weight = 0.12F;
constexpr float power_of_two_weight = 0.15F;
constexpr float alignment_weight = 0.3F;
constexpr float products_weight = 0.3F;  // all of one size's together
constexpr std::size_t most_products = 96;

// Of each value, from -0.5 to 0.5. Empty if all are equal.
std::vector<float> spread_out(const std::vector<std::int64_t>& values, const auto& measure) {
  std::vector<float> measures;
  measures.reserve(values.size());
  for (const std::int64_t value : values)
    measures.push_back(static_cast<float>(measure(value, measures.size())));
  const auto [least, most] = std::ranges::minmax(measures);
  if (least == most) return {};
  for (float& measured : measures) measured = (measured - least) / (most - least) - 0.5F;
  return measures;
}

}  // namespace

Encoding::Encoding(const SearchState& search) : axes_of_family_(search.families()), absent_(1) {
  if (search.families() > 1) terms_ = {{mismatch, 0, 0.5F}, {offset, 0, 0.5F}};
  std::map<std::pair<std::string, int>, std::size_t> by_name;
  float most_varying = 0;
  for (std::size_t family = 0; family < search.families(); ++family) {
    std::map<std::string, int> repeats;
    float varying = 0;
    for (const Axis& axis : search.axes(family)) {
      const auto [shared, is_new] = by_name.try_emplace({axis.name, repeats[axis.name]++}, axes_.size());
      if (is_new) axes_.emplace_back();
      std::ranges::copy(axis.values, std::back_inserter(axes_[shared->second].values));
      axes_of_family_[family].push_back(shared->second);
      varying += axis.values.size() > 1 ? 1 : 0;
    }
    most_varying = std::max(most_varying, varying);
  }
  // So that two random points are as alike in a space of any dimension.
  const float weight = usual_axes / std::max(most_varying, usual_axes / 2);
  for (SharedAxis& axis : axes_) {
    std::ranges::sort(axis.values);
    axis.values.erase(std::unique(axis.values.begin(), axis.values.end()), axis.values.end());
    if (axis.values.size() > 1) add_columns(axis, weight);
  }
  for (const std::vector<std::size_t>& axes : axes_of_family_) add_products(axes, weight);
}

std::size_t Encoding::add_column(SharedAxis& axis, std::vector<float> by_value) {
  axis.columns.push_back({absent_.size(), std::move(by_value)});
  absent_.push_back(0);
  return axis.columns.back().feature;
}

void Encoding::add_columns(SharedAxis& axis, float weight) {
  const std::vector<std::int64_t>& values = axis.values;
  const std::size_t position =
      add_column(axis, spread_out(values, [](std::int64_t, std::size_t rank) { return rank; }));
  terms_.push_back({distance, position, weight * (values.size() == 2 ? switch_weight : position_weight)});
  if (values.size() == 2) return;
  terms_.push_back({slope, position, 0.3F * weight});

  // Hardware favours powers of two, and their multiples.
  std::vector<float> is_power = spread_out(values, [](std::int64_t value, std::size_t) {
    return value <= 0 || std::has_single_bit(static_cast<std::uint64_t>(value));
  });
  std::vector<float> alignment = spread_out(values, [](std::int64_t value, std::size_t) {
    return value <= 0 ? 0 : std::countr_zero(static_cast<std::uint64_t>(value));
  });
  if (!is_power.empty()) {
    terms_.push_back({distance, add_column(axis, std::move(is_power)), weight * power_of_two_weight});
    if (!alignment.empty())
      terms_.push_back({distance, add_column(axis, std::move(alignment)), weight * alignment_weight});
  }
  if (values.front() <= 0) return;
  std::vector<float> logarithms;
  logarithms.reserve(values.size());
  for (const std::int64_t value : values)
    logarithms.push_back(
        std::log2(static_cast<float>(value) / static_cast<float>(values[values.size() / 2])) / 4);
  axis.logarithm = add_column(axis, std::move(logarithms));
}

void Encoding::add_products(const std::vector<std::size_t>& axes, float weight) {
  std::vector<std::size_t> sizes;
  for (const std::size_t axis : axes) {
    if (axes_[axis].logarithm) sizes.push_back(*axes_[axis].logarithm);
  }
  std::ranges::sort(sizes);
  for (std::size_t a = 0; a < sizes.size(); ++a) {
    for (std::size_t b = 0; b < a && products_.size() < most_products; ++b) {
      const auto is_same = [&](const Product& known) {
        return known.first == sizes[a] && known.second == sizes[b];
      };
      if (std::ranges::any_of(products_, is_same)) continue;
      products_.push_back({absent_.size(), sizes[a], sizes[b]});
      terms_.push_back(
          {distance, absent_.size(), weight * products_weight / static_cast<float>(sizes.size() - 1)});
      absent_.push_back(0);
    }
  }
}

Features Encoding::operator()(const Candidate& candidate) const {
  Features features = absent_;
  features[0] = static_cast<float>(candidate.family);
  for (std::size_t i = 0; i < candidate.point.size(); ++i) {
    const SharedAxis& axis = axes_[axes_of_family_[candidate.family][i]];
    const auto index = std::ranges::lower_bound(axis.values, candidate.point[i]) - axis.values.begin();
    for (const Column& column : axis.columns) features[column.feature] = column.by_value[index];
  }
  for (const Product& product : products_)
    features[product.feature] = features[product.first] + features[product.second];
  return features;
}

}  // namespace kiln::detail
