// What the driver reports about one GPU. Asking creates no context.
#pragma once

#include "jit/compile/gpu_binary.hpp"
#include "jit/device/cuda/driver.hpp"
#include "kiln/device.hpp"
#include "kiln/plan.hpp"

namespace kiln::detail::cuda {

struct Gpu {
  int handle = 0;
  DeviceInfo info;
  DeviceLimits limits;
  int registers_per_block = 0;  // 0 where the compiler sees to it that a block fits

  bool (*runs)(const Gpu& gpu, const std::string& target) = nullptr;
  // Throws bad_variant if the image is damaged, or not for this GPU and its driver.
  GpuBinary (*read_binary)(const Gpu& gpu, std::span<const std::byte> image) = nullptr;
};

// Throws if the driver has no answer.
int required(const Driver& api, int device, int attribute);
// Zero where it has none, as for the memory clock of some GPUs that share the host's memory.
double reported(const Driver& api, int device, int attribute);
// Its name and memory, and what the limits say. `id` is like "cuda:0".
DeviceInfo describe_gpu(const Driver& api, int device, const DeviceLimits& limits, const std::string& id);

// What follows the colon in "cuda:0". Throws invalid_input unless it is a number, and unavailable unless
// that is below count(), which is asked only then.
int ordinal_in(const std::string& backend, const std::string& selector, int (*count)());

// At least one; else throws unavailable.
int count_gpus(const Driver& api);
Gpu detect_gpu(const Driver& api, int ordinal);

}  // namespace kiln::detail::cuda
