// Brings the next block of weights into the second-level cache while this one is multiplied, a line for each
// step.
#pragma once

#include "kernel_templates/cpu/dense/matrix.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace dense {

class Lookahead {
 public:
  Lookahead() = default;  // fetches nothing

  // The same rows and columns of `planes` matrices, which are `plane_rows` apart.
  KILN_ON_CPU Lookahead(Matrix corner, i64 rows, i64 columns, i64 planes = 1, i64 plane_rows = 0)
      : row_(static_cast<const u8*>(corner.data)),
        stride_(corner.stride * bytes_of(corner.type)),
        jump_((plane_rows - rows) * stride_),
        row_bytes_(columns * bytes_of(corner.type)),
        rows_(rows),
        planes_(rows > 0 && columns > 0 ? planes : 0) {}

  KILN_ON_CPU void at_step(i64 step) {
    if (step % lines != 0 || planes_ == 0) return;
    KILN_UNROLLED for (int line = 0; line < lines; ++line) fetch<2>(row_, passed_ + offset_ + 64 * line);
    offset_ += 64 * lines;
    if (offset_ < row_bytes_) return;
    offset_ = 0;
    passed_ += stride_;
    if (++done_ < rows_) return;
    done_ = 0;
    passed_ += jump_;
    --planes_;
  }

 private:
  static constexpr int lines = 4;

  const u8* row_ = nullptr;  // the first
  i64 stride_ = 0;
  i64 jump_ = 0;
  i64 row_bytes_ = 0;
  i64 rows_ = 0;
  i64 planes_ = 0;
  i64 passed_ = 0;
  i64 offset_ = 0;
  i64 done_ = 0;
};

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
