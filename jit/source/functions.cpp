#include "jit/source/functions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

namespace kiln::detail {
namespace {

using List = Datum::List;
using Given = const List&;
using enum Operator;

constexpr std::size_t any_number = SIZE_MAX;

Given walked(Datum list, Arena& arena) {
  arena.spend(list.as_list().size());
  return *list.list;
}

Datum range(Given given, Arena& arena) {
  const std::int64_t stop = given[given.size() > 1 ? 1 : 0].as_whole();
  const std::int64_t step = given.size() > 2 ? given[2].as_whole() : 1;
  if (step == 0) throw Undefined{"a range has a step of 0"};
  List list;
  for (std::int64_t at = given.size() > 1 ? given[0].as_whole() : 0; step > 0 ? at < stop : at > stop;) {
    arena.spend(1);
    list.push_back(whole(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return arena.keep(std::move(list));
}

template <Operator Better>
Datum extreme(Given given, Arena& arena) {
  Given all = given.size() == 1 ? walked(given[0], arena) : given;
  if (all.empty()) throw Undefined{"an empty list has no least or greatest value"};
  return *std::ranges::min_element(all, [&](Datum a, Datum b) { return holds(Better, a, b, arena); });
}

template <Operator Join, int Start>
Datum folded(Given given, Arena& arena) {
  Datum result = given.size() > 1 ? given[1] : whole(Start);
  for (const Datum item : walked(given[0], arena)) result = calculate(Join, result, item, arena);
  return result;
}

List sorted(Datum list, Arena& arena) {
  List items = walked(list, arena);
  std::ranges::stable_sort(items, [&](Datum a, Datum b) {
    arena.spend(1);
    return holds(less, a, b, arena);
  });
  return items;
}

Datum distinct(Given given, Arena& arena) {
  List items = sorted(given[0], arena);
  items.erase(std::ranges::unique(items, [&](Datum a, Datum b) { return holds(equal, a, b, arena); }).begin(),
              items.end());
  return arena.keep(std::move(items));
}

Datum magnitude(Given given, Arena& arena) {
  return calculate(multiply, given[0], whole(given[0].as_real() < 0 ? -1 : 1), arena);
}

template <double (*Round)(double)>
Datum to_whole(Given given, Arena& /*arena*/) {
  return given[0].is_whole() ? whole(given[0].integer) : truncated(Round(given[0].as_real()));
}

template <double (*Apply)(double)>
Datum to_real(Given given, Arena& /*arena*/) {
  return real(Apply(given[0].as_real()));
}

// Halves go to the even neighbour. Digits are cut in decimal, where that is exact.
Datum rounded(Given given, Arena& arena) {
  if (given.size() == 1) return to_whole<::nearbyint>(given, arena);
  if (given[1].as_whole() < 0) throw Undefined{"round takes no negative number of digits here"};
  if (given[0].is_whole()) return whole(given[0].integer);
  const std::string text =
      fmt::format("{:.{}f}", given[0].as_real(), std::min<std::int64_t>(given[1].integer, 340));
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return real(value);
}

Datum logarithm(Given given, Arena& /*arena*/) {
  return real(std::log(given[0].as_real()) /
              (given.size() > 1 ? real(std::log(given[1].as_real())).real : 1));
}

Datum common_divisor(Given given, Arena& arena) {
  std::int64_t result = 0;
  for (const Datum item : given) result = std::gcd(result, magnitude({item}, arena).as_whole());
  return whole(result);
}

Datum length(Given given, Arena& arena) {
  if (given[0].kind != Datum::Kind::text) return whole(std::ssize(given[0].as_list()));
  arena.spend(given[0].text->size());
  return whole(std::ranges::count_if(*given[0].text, [](char c) { return (c & 0xC0) != 0x80; }));
}

Datum as_list(Given given, Arena& arena) { return arena.keep(walked(given[0], arena)); }

constexpr auto all = std::to_array<Function>({
    {"abs", 1, 1, magnitude},
    {"all", 1, 1,
     [](Given g, Arena& a) { return truth(std::ranges::all_of(walked(g[0], a), &Datum::is_true)); }},
    {"any", 1, 1,
     [](Given g, Arena& a) { return truth(std::ranges::any_of(walked(g[0], a), &Datum::is_true)); }},
    {"bool", 1, 1, [](Given g, Arena&) { return truth(g[0].is_true()); }},
    {"ceil", 1, 1, to_whole<::ceil>},
    {"float", 1, 1, [](Given g, Arena&) { return real(g[0].as_real()); }},
    {"floor", 1, 1, to_whole<::floor>},
    {"gcd", 1, any_number, common_divisor},
    {"int", 1, 1, to_whole<::trunc>},
    {"len", 1, 1, length},
    {"list", 1, 1, as_list},
    {"log", 1, 2, logarithm},
    {"log2", 1, 1, to_real<::log2>},
    {"max", 1, any_number, extreme<greater>},
    {"min", 1, any_number, extreme<less>},
    {"pow", 2, 2, [](Given g, Arena& a) { return calculate(power, g[0], g[1], a); }},
    {"prod", 1, 1, folded<multiply, 1>},
    {"range", 1, 3, range},
    {"reversed", 1, 1,
     [](Given g, Arena& a) { return a.keep(List(walked(g[0], a).rbegin(), g[0].as_list().rend())); }},
    {"round", 1, 2, rounded},
    {"set", 1, 1, distinct},
    {"sorted", 1, 1, [](Given g, Arena& a) { return a.keep(sorted(g[0], a)); }},
    {"sqrt", 1, 1, to_real<::sqrt>},
    {"str", 1, 1,
     [](Given g, Arena& a) { return g[0].kind == Datum::Kind::text ? g[0] : a.keep(text_of(g[0])); }},
    {"sum", 1, 2, folded<add, 0>},
    {"tuple", 1, 1, as_list},
});

}  // namespace

std::span<const Function> functions() { return all; }

}  // namespace kiln::detail
