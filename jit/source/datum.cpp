#include "jit/source/datum.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace kiln::detail {
namespace {

using Kind = Datum::Kind;
using enum Operator;

constexpr std::int64_t least_integer = std::numeric_limits<std::int64_t>::min();

[[noreturn]] void wrong_kind(const char* wanted, Datum found) {
  const char* kind = found.kind == Kind::list   ? "a list"
                     : found.kind == Kind::text ? "a string"
                     : found.kind == Kind::real ? "a float"
                                                : "an integer";
  throw Undefined{fmt::format("it has {} where {} is needed", kind, wanted)};
}

void require_64_bits(bool condition) {
  if (!condition) throw Undefined{"an integer passes the limit of 64 bits"};
}

void require_divisor(bool condition) {
  if (!condition) throw Undefined{"it divides by zero"};
}

std::int64_t times(std::int64_t a, std::int64_t b) {
  require_64_bits(!__builtin_mul_overflow(a, b, &a));
  return a;
}

std::int64_t whole_power(std::int64_t base, std::int64_t exponent) {
  std::int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 != 0) result = times(result, base);
    if (exponent > 1) base = times(base, base);
  }
  return result;
}

std::int64_t whole_division(Operator op, std::int64_t a, std::int64_t b) {
  require_divisor(b != 0);
  if (b == -1) return op == modulo ? 0 : times(a, -1);
  const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
  return op == modulo ? a % b + (rounds_up ? b : 0) : a / b - (rounds_up ? 1 : 0);
}

std::int64_t on_integers(Operator op, std::int64_t a, std::int64_t b) {
  if ((op == shift_left || op == shift_right) && b < 0) throw Undefined{"it shifts by a negative count"};
  switch (op) {
    case add:
      require_64_bits(!__builtin_add_overflow(a, b, &a));
      return a;
    case subtract:
      require_64_bits(!__builtin_sub_overflow(a, b, &a));
      return a;
    case multiply:
      return times(a, b);
    case power:
      return whole_power(a, b);
    case shift_left:
      return a == 0 ? 0 : times(a, whole_power(2, b));
    case shift_right:
      return a >> std::min<std::int64_t>(b, 63);
    case bit_and:
      return a & b;
    case bit_or:
      return a | b;
    case bit_xor:
      return a ^ b;
    default:
      return whole_division(op, a, b);
  }
}

// The quotient follows from the exact remainder, so 1 // 0.1 is 9.
double on_reals(Operator op, double a, double b) {
  if (op == add) return a + b;
  if (op == subtract) return a - b;
  if (op == multiply) return a * b;
  if (op == power) return std::pow(a, b);
  require_divisor(b != 0);
  if (op == divide) return a / b;
  const double rest = std::fmod(a, b);
  const bool rounds_up = rest != 0 && (rest < 0) != (b < 0);
  if (op == modulo) return rounds_up ? rest + b : rest;
  return std::round((a - rest) / b) - (rounds_up ? 1 : 0);
}

template <class Sequence>
Datum on_sequences(const Sequence& a, const Sequence& b, std::int64_t repeats, Arena& arena) {
  repeats = a.empty() ? 0 : std::max<std::int64_t>(repeats, 0);
  arena.spend(times(std::ssize(a), repeats) + b.size());
  Sequence joined;
  for (; repeats > 0; --repeats) joined.insert(joined.end(), a.begin(), a.end());
  joined.insert(joined.end(), b.begin(), b.end());
  return arena.keep(std::move(joined));
}

// Negative, 0 or positive. With `ordered` false, things of different kinds are just unequal.
int order_of(Datum a, Datum b, bool ordered, Arena& arena) {
  const auto sign = [](auto x, auto y) { return x < y ? -1 : y < x ? 1 : 0; };
  const auto exact = [](Datum d) { return d.is_whole() ? static_cast<long double>(d.integer) : d.real; };
  if (a.is_whole() && b.is_whole()) return sign(a.integer, b.integer);
  if (a.is_number() && b.is_number()) return sign(exact(a), exact(b));
  if (a.kind != b.kind) {
    if (ordered) wrong_kind("a number", a.is_number() ? b : a);
    return 1;
  }
  if (a.kind == Kind::text) {
    arena.spend(a.text->size() / 16);
    return a.text->compare(*b.text);
  }
  for (std::size_t i = 0; i < std::min(a.list->size(), b.list->size()); ++i) {
    arena.spend(1);
    if (const int order = order_of((*a.list)[i], (*b.list)[i], ordered, arena); order != 0) return order;
  }
  return sign(a.list->size(), b.list->size());
}

bool contains(Datum all, Datum one, Arena& arena) {
  if (all.kind == Kind::text && one.kind == Kind::text) {
    arena.spend(all.text->size() * (1 + one.text->size() / 16));
    return all.text->find(*one.text) != std::string::npos;
  }
  arena.spend(all.as_list().size());
  return std::ranges::any_of(*all.list, [&](Datum item) { return order_of(one, item, false, arena) == 0; });
}

}  // namespace

std::int64_t Datum::as_whole() const {
  if (!is_whole()) wrong_kind("an integer", *this);
  return integer;
}

double Datum::as_real() const {
  if (!is_number()) wrong_kind("a number", *this);
  return is_whole() ? static_cast<double>(integer) : real;
}

const Datum::List& Datum::as_list() const {
  if (kind != Kind::list) wrong_kind("a list", *this);
  return *list;
}

Datum real(double value) {
  if (!std::isfinite(value)) throw Undefined{"a float is not finite"};
  return {.kind = Kind::real, .real = value};
}

Datum truncated(double value) {
  require_64_bits(value >= static_cast<double>(least_integer) && value < -static_cast<double>(least_integer));
  return whole(static_cast<std::int64_t>(value));
}

Datum Arena::keep(std::string text) {
  return {.kind = Kind::text, .text = &texts_.emplace_front(std::move(text))};
}

Datum Arena::keep(Datum::List list) {
  return {.kind = Kind::list, .list = &lists_.emplace_front(std::move(list))};
}

void Arena::give_up() { throw Undefined{fmt::format("it takes over the limit of {} steps", most_steps)}; }

Datum calculate(Operator op, Datum a, Datum b, Arena& arena) {
  if (op >= bit_and && a.kind == Kind::boolean && b.kind == Kind::boolean)
    return truth(on_integers(op, a.integer, b.integer) != 0);
  if (op >= shift_left || (a.is_whole() && b.is_whole() && op != divide && (op != power || b.integer >= 0)))
    return whole(on_integers(op, a.as_whole(), b.as_whole()));
  if (op == multiply && a.is_number() && !b.is_number()) std::swap(a, b);
  if (op == multiply && a.kind == Kind::list) return on_sequences(*a.list, {}, b.as_whole(), arena);
  if (op == multiply && a.kind == Kind::text) return on_sequences(*a.text, {}, b.as_whole(), arena);
  if (op == add && a.kind == Kind::list) return on_sequences(*a.list, b.as_list(), 1, arena);
  if (op == add && a.kind == Kind::text && b.kind == Kind::text)
    return on_sequences(*a.text, *b.text, 1, arena);
  return real(on_reals(op, a.as_real(), b.as_real()));
}

bool holds(Operator op, Datum a, Datum b, Arena& arena) {
  if (op == in || op == not_in) return contains(b, a, arena) == (op == in);
  const int order = order_of(a, b, op != equal && op != unequal, arena);
  if (order == 0) return op == equal || op == at_most || op == at_least;
  return op == unequal || (order < 0 ? op == less || op == at_most : op == greater || op == at_least);
}

std::string text_of(Datum datum) {
  if (datum.kind == Kind::text) return *datum.text;
  if (datum.kind == Kind::boolean) return datum.is_true() ? "True" : "False";
  if (datum.kind == Kind::integer) return std::to_string(datum.integer);
  const std::string text = fmt::format("{}", datum.as_real());
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace kiln::detail
