// Which measurement a search optimizes, and which way.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/measurement.hpp"
#include "kiln/options.hpp"

namespace kiln::detail {

struct Objective {
  // Throws invalid_input for a name that nothing measures, and for meters with no name of their own.
  explicit Objective(const Options& options);

  // As records name it.
  [[nodiscard]] std::string key() const { return maximize ? "max " + name : name; }
  [[nodiscard]] bool is_least_time() const { return name == "time" && !maximize; }
  // The lower, the better.
  [[nodiscard]] double loss(double value) const { return maximize ? -value : value; }
  [[nodiscard]] bool beats(double value, double other, double margin) const {
    return loss(value) < loss(other) - margin * std::abs(other);
  }

  std::string name;
  bool maximize;
};

std::optional<double> find_measurement(const Measurements& measurements, std::string_view name);

}  // namespace kiln::detail
