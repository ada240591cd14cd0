// The reduction operation: sum, mean, max, min or argmax along one axis of an F32 or F16 tensor.
#pragma once

#include "kiln/kernels/bulk/reduction.hpp"

namespace kiln {

template <class Type>
struct Reduction : detail::BulkOperation<ReductionSignature, Type, ReductionKernels> {};

}  // namespace kiln
