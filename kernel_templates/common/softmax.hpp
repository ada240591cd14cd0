// y[m, n] = exp(x[m, n]) over the sum of its row's exponentials.
#pragma once

#include "kernel_templates/common/element.hpp"
#include "kernel_templates/common/math.hpp"
#include "kernel_templates/common/parts.hpp"

namespace kiln {

struct SoftmaxProblem {
  Range m = {};
  i64 n = 0;
};

struct SoftmaxArgs {
  i64 m = 1;
  const void* x = nullptr;
  void* y = nullptr;  // may be x itself, if the strides agree
  i64 x_stride = 0;   // elements from one row to the next; 0 means n
  i64 y_stride = 0;
};

using SoftmaxCall = Call<SoftmaxArgs, SoftmaxProblem>;

namespace bulk {

// What softmax needs to know of a row, or of a stretch of one.
template <class V>
struct alignas(2 * sizeof(V)) Exponentials {
  V peak;
  V sum;  // of exp(x - base())

  // These two make a row that is all minus infinity come out as zeros.
  [[nodiscard]] KILN_INLINE V base() const { return peak == -math::infinity ? V{} : peak; }
  [[nodiscard]] KILN_INLINE V factor() const { return sum == 0.0F ? V{} : 1.0F / sum; }
};

}  // namespace bulk
}  // namespace kiln
