// A measurement of your own. Each trial records it, and Options::objective may name it.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kiln/fields.hpp"

namespace kiln {

// A variant that has matched the reference.
struct Subject {
  std::string kernel;
  Fields params;
  std::optional<double> time_us;  // empty on a device that is not timed
  double nmse = 0;
  double bytes = 0;  // the least that one launch moves
  double flops = 0;
  // Launches it so many times on the tuner's test data, and waits for them.
  std::function<void(int launches)> launch;
};

class Meter {
 public:
  virtual ~Meter() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  // Must not call a tuner. Where this is the objective, a variant whose value is not finite has failed.
  virtual double measure(const Subject& subject) = 0;
};

}  // namespace kiln
