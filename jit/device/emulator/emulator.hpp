// Runs GPU source that a host compiler has built, with one fiber for each thread of a block.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "jit/device/host.hpp"
#include "kernel_templates/gpu/entry.cuh"
#include "kiln/plan.hpp"

namespace kiln::detail {

// For make_host_compiler.
std::vector<std::string> emulator_flags(int warp_size = gpu::min_warp_size);

// The limits that every GPU from sm_75 on meets. With warps of 64, those of AMD's, with no tensor cores.
DeviceLimits emulator_limits(int warp_size = gpu::min_warp_size);

// In which order blocks, warps and lanes run. A right kernel gives the same bits in each.
enum class ThreadOrder { forward, reverse, shuffled };

// One entry of a loaded binary, which must outlive it.
class EmulatedKernel {
 public:
  // `name` is "kiln_stage0" or the like. Throws bad_variant if there is no such entry for this emulator.
  EmulatedKernel(const SharedObject& object, const std::string& name);
  explicit EmulatedKernel(const gpu::EmulatedStage& entry) : entry_(&entry) {}

  [[nodiscard]] std::size_t call_bytes() const { return entry_->call_bytes; }

  // Throws bad_variant if a GPU with these limits would refuse the launch. An empty grid passes.
  void check(const Stage& stage, const DeviceLimits& limits) const;

  // Runs the whole grid on the calling thread; safe from many threads. Throws bad_variant if check() does, or
  // if the kernel makes a misaligned access, or its threads diverge at a barrier or a shuffle.
  void run(const Stage& stage, const void* call, const DeviceLimits& limits = emulator_limits(),
           ThreadOrder order = ThreadOrder::forward) const;

 private:
  const gpu::EmulatedStage* entry_;
};

}  // namespace kiln::detail
