// Where a product's outputs go, and what is done to them on the way.
#pragma once

#include "kernel_templates/gpu/elements.cuh"

namespace kiln::gpu::gemm {

enum class Bias { none, by_row, by_column };

// Of one matrix. Flags stand beside the pointers, because a fixed shape makes the flags constants.
struct Results {
  Element element;
  void* data;
  i64 first;  // the index of its first output, in `data` and in `residual`
  i64 row_stride;
  i64 columns;
  i64 run = 0;  // if not 0, each so many columns start `run_stride` after the last
  i64 run_stride = 0;
  Bias bias = Bias::none;
  const float* biases = nullptr;
  bool has_scales = false;
  const float* row_scales = nullptr;
  bool has_residual = false;
  const void* residual = nullptr;
};

// Four neighbouring columns, from a multiple of 4 on.
class QuadWriter {
 public:
  KILN_DEVICE QuadWriter(const Results& to, i64 column)
      : to_(to), count_(static_cast<int>(least<i64>(to.columns - column, 4))) {
    is_wide_ = count_ == 4 && ((to.first | to.row_stride | to.run | to.run_stride) & 3) == 0 &&
               reinterpret_cast<u64>(to.data) % (4 * bytes_of(to.element)) == 0;
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      const auto own = static_cast<u64>(column + i);
      if (to.run % 4 == 0 && i > 0) {
        indices_[i] = indices_[0] + i;
      } else {
        indices_[i] = to.first + (to.run == 0 ? own : own / to.run * to.run_stride + own % to.run);
      }
      biases_.at[i] = to.bias == Bias::by_column && i < count_ ? to.biases[own] : 0.0F;
    }
  }

  KILN_DEVICE void write(i64 row, Floats<4> sums) const {
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      if (to_.has_scales) sums.at[i] *= to_.row_scales[row];
      if (to_.bias != Bias::none) sums.at[i] += to_.bias == Bias::by_row ? to_.biases[row] : biases_.at[i];
    }
    // Plain loads, since the residual may be the output.
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      if (to_.has_residual && i < count_)
        sums.at[i] += load_element(to_.element, to_.residual, row * to_.row_stride + indices_[i]);
    }
    if (is_wide_) {
      store_elements<4>(to_.element, to_.data, row * to_.row_stride + indices_[0], sums.at);
      return;
    }
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      if (i < count_) store_element(to_.element, to_.data, row * to_.row_stride + indices_[i], sums.at[i]);
    }
  }

 private:
  const Results to_;
  int count_;
  bool is_wide_;
  i64 indices_[4];
  Floats<4> biases_;
};

}  // namespace kiln::gpu::gemm
