// What a trial yields: "time" in microseconds, "error" as NMSE, "energy" in joules a launch, and your own.
#pragma once

#include <string>
#include <vector>

namespace kiln {

struct Measurement {
  std::string name;
  double value = 0;

  friend bool operator==(const Measurement&, const Measurement&) = default;
};

using Measurements = std::vector<Measurement>;

}  // namespace kiln
