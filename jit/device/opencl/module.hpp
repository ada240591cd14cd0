#pragma once

#include <memory>
#include <span>

#include "jit/device/device.hpp"
#include "jit/device/opencl/context.hpp"
#include "jit/device/program_cache.hpp"

namespace kiln::detail::opencl {

// As Device::load. The driver builds a program only if the cache, which may be empty, has none for it.
std::unique_ptr<Module> load_module(const std::shared_ptr<Context>& context,
                                    std::span<const std::byte> binary, const Plan& plan,
                                    const ProgramCache& cache);

}  // namespace kiln::detail::opencl
