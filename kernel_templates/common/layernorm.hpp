// y[m, n] = (x[m, n] - its row's mean) / sqrt(its row's variance + eps) * gain[n] + bias[n].
#pragma once

#include "kernel_templates/common/rmsnorm.hpp"

namespace kiln {

struct LayerNormProblem {
  Range m = {};
  i64 n = 0;
};

struct LayerNormArgs {
  i64 m = 1;
  const float* gain = nullptr;  // null means ones
  const float* bias = nullptr;  // null means zeros
  const void* x = nullptr;
  void* y = nullptr;  // may be x itself, if the strides agree
  float eps = 1e-5F;
  i64 x_stride = 0;  // elements from one row to the next; 0 means n
  i64 y_stride = 0;
};

using LayerNormCall = Call<LayerNormArgs, LayerNormProblem>;

namespace bulk {

// What layernorm needs to know of a row, or of a stretch of one. The mean is shift + offset: one float would
// round it by more than a small deviation.
struct alignas(16) Moments {
  float shift;
  float offset;
  float squares;  // of the distances from the mean

  // From the sums of x - shift and of its squares.
  static KILN_INLINE Moments of(float shift, float sum, float sum_of_squares, i64 count) {
    const float offset = sum / static_cast<float>(count);
    return {shift, offset, most(sum_of_squares - sum * offset, 0.0F)};
  }

  [[nodiscard]] KILN_INLINE float mean_above(float level) const { return (shift - level) + offset; }
};

}  // namespace bulk
}  // namespace kiln
