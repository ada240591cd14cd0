#include "jit/measure/objective.hpp"

#include <algorithm>
#include <vector>

#include "kiln/error.hpp"
#include "kiln/meter.hpp"
#include "kiln/names.hpp"

namespace kiln::detail {

Objective::Objective(const Options& options) : maximize(options.maximize) {
  std::vector<std::string> names = {"time", "error", "energy"};
  for (const auto& meter : options.meters) {
    if (!meter) throw Error(ErrorKind::invalid_input, "Options::meters holds a null pointer");
    const std::string own = meter->name();
    if (own.empty() || own.starts_with("max ") || std::ranges::count(names, own) != 0) {
      throw Error(ErrorKind::invalid_input,
                  "a meter cannot be named '" + own +
                      "'; give each a name of its own, beside time, error and energy");
    }
    names.push_back(own);
  }
  const bool exact = std::ranges::count(names, options.objective) != 0;
  name = exact ? options.objective : names[match_name(options.objective, names, "objective")];
}

std::optional<double> find_measurement(const Measurements& measurements, std::string_view name) {
  const auto found = std::ranges::find(measurements, name, &Measurement::name);
  return found != measurements.end() ? std::optional(found->value) : std::nullopt;
}

}  // namespace kiln::detail
