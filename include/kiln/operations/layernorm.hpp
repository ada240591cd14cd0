// The layernorm operation, along each row of an F32 or F16 matrix.
#pragma once

#include "kiln/kernels/bulk/layernorm.hpp"

namespace kiln {

template <class Type>
struct LayerNorm : detail::BulkOperation<LayerNormSignature, Type, LayerNormKernels> {};

}  // namespace kiln
