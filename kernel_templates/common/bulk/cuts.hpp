// How a long row is cut into stretches, so that few rows still keep a whole device busy.
#pragma once

#include "kernel_templates/common/types.hpp"

namespace kiln::bulk {

struct Cuts {
  static constexpr i64 shortest = 1024;
  static constexpr i64 most_stretches = 1024;
  static constexpr i64 summary_bytes = 16;  // at most, for each stretch

  i64 n;
  i64 length;  // of all stretches but the last
  i64 count;

  // `unit` is at least `shortest`. The cuts depend on neither m nor the device, and so nor does the result.
  static KILN_INLINE constexpr Cuts of(i64 n, i64 unit) {
    const i64 length = unit * most<i64>(ceil_div(n, unit * most_stretches), 1);
    return {n, length, most<i64>(ceil_div(n, length), 1)};
  }

  static constexpr i64 workspace_bytes(i64 m, i64 n) {
    return m * least(ceil_div(n, shortest), i64{most_stretches}) * summary_bytes;
  }

  [[nodiscard]] KILN_INLINE constexpr i64 length_of(i64 stretch) const {
    return least(length, n - stretch * length);
  }
};

}  // namespace kiln::bulk
