// A user's own kernel in OpenCL C. Only a driver can compile it, so its "binary" is its text and its options.
#pragma once

#include <memory>
#include <span>

#include "jit/compile/directions.hpp"
#include "jit/device/device.hpp"
#include "jit/device/linkage.hpp"
#include "jit/device/opencl/program.hpp"

namespace kiln::detail::opencl {

Bytes plain_binary(const std::string& source, const Directions& directions);
// Points into the binary. Throws bad_variant if that is none of the above.
ProgramText text_of_plain(std::span<const std::byte> binary);

// As Device::load_linked.
std::unique_ptr<Module> load_plain(const std::shared_ptr<Context>& context, std::span<const std::byte> binary,
                                   const Plan& plan, const Linkage& linkage, const ProgramCache& cache);

}  // namespace kiln::detail::opencl
