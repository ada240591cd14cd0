// The built-in GPU kernels for prefill_attention, in order of preference.
#pragma once

#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/policy/kernel.hpp"

namespace kiln::gpu {

using PrefillAttentionKernels = Kernels<>;

}  // namespace kiln::gpu
