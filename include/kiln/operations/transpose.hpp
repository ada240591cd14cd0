// The transpose operation: any permutation of the axes of an F32 or F16 tensor.
#pragma once

#include "kiln/kernels/bulk/transpose.hpp"

namespace kiln {

template <class Type>
struct Transpose : detail::BulkOperation<TransposeSignature, Type, TransposeKernels> {};

}  // namespace kiln
