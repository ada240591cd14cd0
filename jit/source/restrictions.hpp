// A source kernel's parameters, and which of their combinations meet its restrictions.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "jit/source/expression.hpp"
#include "kiln/source_kernel.hpp"

namespace kiln::detail {

// For each parameter, the place of one of its values.
using Places = std::vector<std::size_t>;

Datum datum_of(const Choice& choice, Arena& arena);

// A restriction with no value, as when it divides by zero, is an error only at a point that no other
// excludes. So their order does not matter. All of it throws invalid_input.
class Restrictions {
 public:
  static constexpr std::size_t most_parameters = 256;
  static constexpr std::size_t most_values = 1 << 16;
  static constexpr std::size_t most_terms = 4096;

  explicit Restrictions(const SourceKernel& kernel);

  // Without repeated values.
  [[nodiscard]] const std::vector<Tunable>& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] Datum::List values_at(const Places& places) const;
  [[nodiscard]] Configuration configuration_at(const Places& places) const;

  [[nodiscard]] bool allow(const Places& places) const;
  [[nodiscard]] std::uint64_t count() const;
  // Calls `visit` at each valid point, from the defaults on, until it returns false.
  void each(const std::function<bool(const Places&)>& visit) const;

 private:
  class Walk;

  void add(const Tunable& parameter);

  Arena texts_;
  std::vector<Tunable> parameters_;
  std::vector<std::string> names_;
  std::vector<Datum::List> values_;
  Places defaults_;
  std::vector<Expression> terms_;
};

}  // namespace kiln::detail
