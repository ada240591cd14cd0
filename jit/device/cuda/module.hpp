// One variant's binary, checked against the GPU and loaded into a context.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "jit/device/cuda/context.hpp"
#include "jit/device/cuda/gpu.hpp"
#include "jit/device/device.hpp"

namespace kiln::detail::cuda {

// As Device::load.
std::unique_ptr<Module> load_module(const std::shared_ptr<const Context>& context, const Gpu& gpu,
                                    std::span<const std::byte> binary, const Plan& plan,
                                    const Linkage& linkage, CUstream_st* copies);

}  // namespace kiln::detail::cuda
