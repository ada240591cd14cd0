// The values of expressions, and Python's operators on them. Integers have 64 bits, and a tuple is a list.
#pragma once

#include <cstdint>
#include <forward_list>
#include <string>
#include <vector>

namespace kiln::detail {

// Why an expression has no value. Whoever catches it knows which expression it is.
struct Undefined {
  std::string why;
};

// A text or a list belongs to an Arena.
struct Datum {
  enum class Kind : std::uint8_t { boolean, integer, real, text, list };
  using List = std::vector<Datum>;

  Kind kind = Kind::integer;
  union {
    std::int64_t integer = 0;  // of a boolean too
    double real;
    const std::string* text;
    const List* list;
  };

  [[nodiscard]] bool is_whole() const { return kind <= Kind::integer; }
  [[nodiscard]] bool is_number() const { return kind <= Kind::real; }
  [[nodiscard]] bool is_true() const {
    if (kind == Kind::text) return !text->empty();
    if (kind == Kind::list) return !list->empty();
    return kind == Kind::real ? real != 0 : integer != 0;
  }
  // These throw Undefined for another kind.
  [[nodiscard]] std::int64_t as_whole() const;
  [[nodiscard]] double as_real() const;
  [[nodiscard]] const List& as_list() const;
};

inline Datum whole(std::int64_t value) { return {.integer = value}; }
inline Datum truth(bool value) { return {.kind = Datum::Kind::boolean, .integer = value ? 1 : 0}; }
// These two throw Undefined: for what is not finite, and past 64 bits. The second rounds towards 0.
Datum real(double value);
Datum truncated(double value);

// Holds what one evaluation makes, and ends one that takes too long.
class Arena {
 public:
  static constexpr std::uint64_t most_steps = 1 << 22;

  Datum keep(std::string text);
  Datum keep(Datum::List list);
  void spend(std::uint64_t steps) {
    if (steps > most_steps - steps_) give_up();
    steps_ += steps;
  }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

 private:
  [[noreturn]] static void give_up();

  std::forward_list<std::string> texts_;
  std::forward_list<Datum::List> lists_;
  std::uint64_t steps_ = 0;
};

enum class Operator : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  shift_left,
  shift_right,
  bit_and,
  bit_or,
  bit_xor,
  // Comparisons.
  equal,
  unequal,
  less,
  at_most,
  greater,
  at_least,
  in,
  not_in,
};

Datum calculate(Operator op, Datum a, Datum b, Arena& arena);
bool holds(Operator op, Datum a, Datum b, Arena& arena);

// As Python's str(). Throws Undefined for a list.
std::string text_of(Datum datum);

}  // namespace kiln::detail
