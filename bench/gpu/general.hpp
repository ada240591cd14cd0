// The general operations on the first GPU. All sides get the data on which kiln checks its own variants.
#pragma once

#include "bench/contender.hpp"

namespace kiln::bench {

// NVIDIA's libraries, then kiln. With the stand-in driver, kiln's CPU kernels take the libraries' place.
Contenders general_contenders(Tuner& tuner, const Inputs& inputs, const Settings& settings);

}  // namespace kiln::bench
