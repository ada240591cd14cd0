// Ranks GPU variants without running them, from their plans and their binaries' own figures.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "jit/compile/gpu_binary.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// One for each stage. Empty for a binary that does not say, such as the emulator's.
std::vector<KernelFigures> stage_figures(std::span<const std::byte> binary, const Plan& plan);

// How many of a stage's blocks one multiprocessor holds at once; 0 if it cannot be launched.
int resident_blocks(const Stage& stage, const KernelFigures& figures, const DeviceLimits& limits);

// Rough cycles, which serve only to compare the variants of one problem. Infinite if it cannot be launched,
// and the same for all variants without figures.
double modelled_cycles(const Plan& plan, std::span<const KernelFigures> figures, const Cost& cost,
                       const DeviceLimits& limits);

}  // namespace kiln::detail
