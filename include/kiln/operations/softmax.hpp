// The softmax operation, along each row of an F32 or F16 matrix.
#pragma once

#include "kiln/kernels/bulk/softmax.hpp"

namespace kiln {

template <class Type>
struct Softmax : detail::BulkOperation<SoftmaxSignature, Type, SoftmaxKernels> {};

}  // namespace kiln
