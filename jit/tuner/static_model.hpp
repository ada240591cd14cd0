// Ranks GPU variants without running them, from their plans and their binaries' own figures.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "jit/compile/cubin.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// One for each stage. Empty for a binary that does not say, which is any but a CUBIN.
std::vector<CubinKernel> stage_figures(std::span<const std::byte> binary, const Plan& plan);

// How many of a stage's blocks one multiprocessor holds at once; 0 if it cannot be launched.
int resident_blocks(const Stage& stage, const CubinKernel& figures, const DeviceLimits& limits);

// Rough cycles, which serve only to compare the variants of one problem. Infinite if it cannot be launched,
// and the same for all variants without figures.
double modelled_cycles(const Plan& plan, std::span<const CubinKernel> figures, const Cost& cost,
                       const DeviceLimits& limits);

}  // namespace kiln::detail
