#include "jit/source/restrictions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "jit/compile/source.hpp"
#include "jit/formats/text.hpp"
#include "kiln/error.hpp"

namespace kiln {
namespace detail {
namespace {

void require(bool condition, const Tunable& parameter, const std::string& why) {
  if (!condition)
    throw Error(ErrorKind::invalid_input, fmt::format("parameter {}: {}", quoted_text(parameter.name), why));
}

}  // namespace

Datum datum_of(const Choice& choice, Arena& arena) {
  if (const auto* text = std::get_if<std::string>(&choice)) return arena.keep(*text);
  if (const auto* number = std::get_if<double>(&choice)) return {.kind = Datum::Kind::real, .real = *number};
  const auto* flag = std::get_if<bool>(&choice);
  return flag != nullptr ? truth(*flag) : whole(std::get<std::int64_t>(choice));
}

Restrictions::Restrictions(const SourceKernel& kernel) {
  if (kernel.parameters.size() > most_parameters)
    throw Error(ErrorKind::invalid_input, fmt::format("there are over {} parameters", most_parameters));
  for (const Tunable& parameter : kernel.parameters) add(parameter);
  for (const std::string& text : kernel.restrictions) {
    std::ranges::move(Expression(text, names_).terms(), std::back_inserter(terms_));
    if (terms_.size() > most_terms)
      throw Error(ErrorKind::invalid_input, fmt::format("there are over {} restrictions", most_terms));
  }
}

void Restrictions::add(const Tunable& parameter) {
  require(is_made_of(parameter.name), parameter, "its name must be an identifier");
  require(std::ranges::count(names_, parameter.name) == 0, parameter, "it is given twice");
  require(!parameter.values.empty(), parameter, "it has no values");
  require(parameter.values.size() <= most_values, parameter,
          fmt::format("it has over {} values", most_values));
  names_.push_back(parameter.name);
  Tunable& kept = parameters_.emplace_back(Tunable{parameter.name, {}});
  Datum::List& values = values_.emplace_back();
  std::set<std::string> seen;
  for (const Choice& choice : parameter.values) {
    const Datum value = datum_of(choice, texts_);
    require(value.kind != Datum::Kind::real || std::isfinite(value.real), parameter, "a value is not finite");
    if (value.kind == Datum::Kind::text) define_line(parameter.name, *value.text);
    if (!seen.insert(to_string(choice)).second) continue;
    kept.values.push_back(choice);
    values.push_back(value);
  }
  // Files in use have defaults that are not among the values.
  Arena arena;
  const Datum wanted = parameter.default_value ? datum_of(*parameter.default_value, arena) : values.front();
  const auto found = std::ranges::find_if(values, [&](Datum value) {
    Arena steps;
    return holds(Operator::equal, value, wanted, steps);
  });
  defaults_.push_back((found - values.begin()) % values.size());
}

Datum::List Restrictions::values_at(const Places& places) const {
  Datum::List values(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) values[i] = values_[i][places[i]];
  return values;
}

Configuration Restrictions::configuration_at(const Places& places) const {
  Configuration choices(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) choices[i] = parameters_[i].values[places[i]];
  return choices;
}

bool Restrictions::allow(const Places& places) const {
  const Datum::List values = values_at(places);
  std::optional<std::pair<const Expression*, Undefined>> fault;
  for (const Expression& term : terms_) {
    try {
      Arena arena;
      if (!term.value(values, arena).is_true()) return false;
    } catch (const Undefined& undefined) {
      if (!fault) fault.emplace(&term, undefined);
    }
  }
  if (fault) fault->first->refuse(fault->second, names_, values);
  return true;
}

}  // namespace detail

std::uint64_t count_valid(const SourceKernel& kernel) {
  const detail::Restrictions restrictions(kernel);
  if (!kernel.allows) return restrictions.count();
  std::uint64_t count = 0;
  restrictions.each([&](const detail::Places& places) {
    count += kernel.allows(restrictions.configuration_at(places)) ? 1 : 0;
    return true;
  });
  return count;
}

std::string to_string(const Choice& choice) {
  if (const auto* flag = std::get_if<bool>(&choice)) return *flag ? "1" : "0";
  detail::Arena arena;
  return text_of(detail::datum_of(choice, arena));
}

}  // namespace kiln
