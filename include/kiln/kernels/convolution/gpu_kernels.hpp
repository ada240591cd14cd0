// The built-in GPU kernels for convolution, in order of preference.
#pragma once

#include "kiln/operations/convolution_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::gpu {

using ConvolutionKernels = Kernels<>;

}  // namespace kiln::gpu
