// The parts of `bench/run advisor`. Each predicts only what it left out of training.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/command.hpp"

namespace kiln::bench {

struct Figure {
  std::string name;
  double value = 0;
  std::string unit;
  std::optional<double> least = {};  // its target
  std::optional<double> most = {};
};

using Figures = std::vector<Figure>;

Figures gpu_figures(const Settings& settings);
Figures time_figures(const Settings& settings);
Figures cpu_figures(const Settings& settings);
Figures kernel_figures(const Settings& settings);

}  // namespace kiln::bench
