#include "jit/source/variants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jit/compile/plain.hpp"
#include "jit/compile/source.hpp"
#include "jit/support/hash.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr std::array<const char*, 3> sides = {"x", "y", "z"};
constexpr std::size_t most_listed = 1 << 21;
constexpr std::size_t most_generated_bytes = 1 << 28;
constexpr double longest_block_side = 1 << 16;
constexpr double largest_u32 = std::numeric_limits<std::uint32_t>::max();

Axis axis_of(const Tunable& parameter) {
  const bool are_whole = std::ranges::all_of(parameter.values, [](const Choice& choice) {
    return std::holds_alternative<std::int64_t>(choice) || std::holds_alternative<bool>(choice);
  });
  Axis axis{parameter.name, {}};
  for (const Choice& choice : parameter.values) {
    Arena none;
    axis.values.push_back(are_whole ? datum_of(choice, none).integer : std::ssize(axis.values));
    if (!are_whole) axis.labels.push_back(to_string(choice));
  }
  return axis;
}

std::array<std::uint32_t, 3> sides_of(Dim3 size) { return {size.x, size.y, size.z}; }

bool is_empty(const Stage& stage) {
  return std::ranges::min(sides_of(stage.grid)) == 0 || std::ranges::min(sides_of(stage.block)) == 0;
}

}  // namespace

Variants::Variants(const SourceKernel& kernel)
    : restrictions_(kernel),
      kernel_tuner_macros_(kernel.kernel_tuner_macros),
      has_grid_(kernel.language != Language::c) {
  for (const Tunable& parameter : restrictions_.parameters()) axes_.push_back(axis_of(parameter));
  for (const std::string& text : kernel.restrictions) hash_ += text + '\0';
  if (has_grid_ && !kernel.launch) read_launch(kernel);
  find_start(kernel);
  for (std::size_t i = 0; i < axes_.size(); ++i) hash_ += fmt::format("|{}", start_[i]);
  hash_ = hash_text(hash_ + (kernel_tuner_macros_ ? "+" : ""));
}

void Variants::read_launch(const SourceKernel& kernel) {
  const std::vector<std::string>& names = restrictions_.names();
  std::vector<std::string> texts;
  const auto add = [&](const std::string& given, const std::string& otherwise) {
    texts.push_back(given.empty() ? otherwise : given);
    launch_.emplace_back(texts.back(), names);
    hash_ += '\0' + texts.back();
  };
  for (std::size_t i = 0; i < 3; ++i) {
    const std::string usual = fmt::format("block_size_{}", sides.at(i));
    add(kernel.block.at(i), std::ranges::count(names, usual) != 0 ? usual : i == 0 ? "256" : "1");
  }
  for (std::size_t i = 0; i < 3; ++i) add(kernel.problem_size.at(i), "1");
  for (std::size_t i = 0; i < 3; ++i) add(kernel.grid_divisors.at(i), std::string(texts[i]));
  add(kernel.shared_bytes, "0");
}

void Variants::find_start(const SourceKernel& kernel) {
  if (kernel.allows || kernel.generate || (has_grid_ && kernel.launch)) listed_.emplace();
  std::optional<Places> first;
  std::string listing;
  restrictions_.each([&](const Places& places) {
    const Configuration configuration = restrictions_.configuration_at(places);
    if (kernel.allows && !kernel.allows(configuration)) return true;
    const auto stage = has_grid_ && kernel.launch ? kernel.launch(configuration) : computed_stage(places);
    if (!stage || is_empty(*stage)) return true;
    if (!first) first = places;
    if (!listed_) return false;
    if (listed_->size() == most_listed) {
      throw Error(ErrorKind::invalid_input,
                  "a kernel with callbacks may have 2^21 valid points; write them as expressions");
    }
    listed_->emplace(places, *stage);
    if (kernel.generate) listing += hash_text(keep_generated(places, kernel.generate(configuration)));
    listing.append(reinterpret_cast<const char*>(&*stage), sizeof *stage);
    for (const std::size_t place : places)
      listing += {static_cast<char>(place), static_cast<char>(place >> 8)};
    return true;
  });
  if (!first) {
    throw Error(ErrorKind::invalid_input,
                kernel.name + ": no point meets the restrictions" +
                    (has_grid_ ? " and has a grid and a block that can be launched" : ""));
  }
  for (std::size_t i = 0; i < axes_.size(); ++i) start_.push_back(axes_[i].values[(*first)[i]]);
  hash_ += hash_text(listing);
}

const std::string& Variants::keep_generated(const Places& places, std::string text) {
  const auto [kept, is_new] = texts_.insert(std::move(text));
  if (is_new) text_bytes_ += kept->size();
  if (is_new && text_bytes_ > most_generated_bytes)
    throw Error(ErrorKind::invalid_input, "the generated sources add up to over the limit of 256 MiB");
  generated_.emplace(places, &*kept);
  return *kept;
}

Places Variants::places_of(const Point& point) const {
  Places places(point.size());
  for (std::size_t i = 0; i < point.size(); ++i)
    places[i] = std::ranges::find(axes_[i].values, point[i]) - axes_[i].values.begin();
  return places;
}

std::optional<Stage> Variants::computed_stage(const Places& places) const {
  if (!has_grid_) return Stage{};
  const Datum::List values = restrictions_.values_at(places);
  const auto number = [&](std::size_t which, bool must_be_whole) {
    try {
      Arena arena;
      const double value = launch_[which].value(values, arena).as_real();
      if (must_be_whole && value != std::floor(value)) throw Undefined{"it is no whole number"};
      return value;
    } catch (const Undefined& undefined) {
      launch_[which].refuse(undefined, restrictions_.names(), values);
    }
  };
  std::array<std::uint32_t, 3> block{};
  std::array<std::uint32_t, 3> grid{};
  for (std::size_t i = 0; i < 3; ++i) {
    const double threads = number(i, true);
    if (threads < 1 || threads > longest_block_side) return std::nullopt;
    const double blocks = std::ceil(number(3 + i, false) / number(6 + i, false));
    if (std::isnan(blocks) || blocks < 1 || blocks > largest_u32) return std::nullopt;
    block.at(i) = static_cast<std::uint32_t>(threads);
    grid.at(i) = static_cast<std::uint32_t>(blocks);
  }
  const double shared = number(9, true);
  if (shared < 0 || shared > largest_u32) return std::nullopt;
  return Stage{
      {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, static_cast<std::uint32_t>(shared)};
}

std::optional<Stage> Variants::stage_at(const Places& places) const {
  if (!listed_) return restrictions_.allow(places) ? computed_stage(places) : std::nullopt;
  const auto found = listed_->find(places);
  return found != listed_->end() ? std::optional(found->second) : std::nullopt;
}

bool Variants::fits(const Point& point) const { return stage_at(places_of(point)).has_value(); }

Plan Variants::plan(const Point& point) const {
  Plan plan = Plan{}.then(stage_at(places_of(point)).value_or(Stage{}));
  plan.most_threads = has_grid_ ? 0 : 1;
  return plan;
}

std::string Variants::macros(const Point& point) const {
  const std::vector<std::string>& names = restrictions_.names();
  const Configuration configuration = restrictions_.configuration_at(places_of(point));
  std::string text;
  for (std::size_t i = 0; i < names.size(); ++i) text += define_line(names[i], to_string(configuration[i]));
  if (!kernel_tuner_macros_) return text;
  const auto add = [&](const std::string& name, std::uint32_t value) {
    if (std::ranges::count(names, name) == 0) text += define_line(name, std::to_string(value));
  };
  add("kernel_tuner", 1);
  const Stage stage = plan(point).stages.front();
  for (std::size_t i = 0; i < 3 && has_grid_; ++i) {
    add(fmt::format("block_size_{}", sides.at(i)), sides_of(stage.block).at(i));
    add(fmt::format("grid_size_{}", sides.at(i)), sides_of(stage.grid).at(i));
  }
  return text;
}

std::string Variants::code(const Point& point) const {
  const auto generated = generated_.find(places_of(point));
  if (generated == generated_.end()) return macros(point);
  return macros(point) + generated_mark + *generated->second + "\n";
}

std::optional<Configuration> Variants::configuration_of(const Fields& params) const {
  if (params.size() != axes_.size()) return std::nullopt;
  Configuration configuration;
  for (const Tunable& parameter : restrictions_.parameters()) {
    const auto field = std::ranges::find(params, parameter.name, &Field::name);
    if (field == params.end()) return std::nullopt;
    const std::string wanted = to_string(field->value);
    const auto found =
        std::ranges::find_if(parameter.values, [&](const Choice& c) { return to_string(c) == wanted; });
    if (found == parameter.values.end()) return std::nullopt;
    configuration.push_back(*found);
  }
  return configuration;
}

}  // namespace kiln::detail
