// How GPUs differ, as a kernel's policy asks it.
#pragma once

#include "kernel_templates/gpu/port.cuh"
#include "kiln/plan.hpp"

namespace kiln::gpu {

// What warp_size is in the device code that runs there.
template <class Problem>
constexpr int warp_size_at(const Site<Problem>& site) {
  return most(site.limits.warp_size, min_warp_size);
}

// Whether kernels may use the products of mma.cuh. Only NVIDIA's GPUs have an `arch`.
template <class Problem>
constexpr bool has_tensor_cores(const Site<Problem>& site) {
  return site.limits.arch >= 75;
}

}  // namespace kiln::gpu
