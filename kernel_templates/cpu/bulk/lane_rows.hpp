// Short rows, turned so that each lane has a row and each vector a column. What a row needs across its
// elements then takes no shuffle, and no lane is idle however short the rows are.
#pragma once

#include "kernel_templates/cpu/bulk/runs.hpp"
#include "kernel_templates/cpu/simd/transpose.hpp"

namespace kiln::cpu {

struct LaneRowsTuning {
  int prefetch = 0;  // bytes ahead
};

inline constexpr int longest_lane_row = 64;

inline namespace KILN_ISA {
namespace bulk {

struct LaneRows {
  Floats columns[longest_lane_row];

  // Lanes past the last of `rows` repeat it.
  template <Element E, int Distance>
  KILN_ON_CPU void load(const void* x, i64 stride, i64 rows, i64 n) {
    for (i64 i = 0; Distance != 0 && i < lanes * least<i64>(stride, longest_lane_row);
         i += line_bytes / bytes_of(E))
      look_ahead<E, Distance>(x, i);
    each_vector<1>(0, n, [&](i64 first, auto count, int /*chain*/) KILN_LAMBDA {
      Floats tile[lanes];
      const u8* from = address_of<E>(x, first);
      KILN_UNROLLED for (int row = 0; row < lanes; ++row) {
        tile[row] = read<E>(from, 0, count);
        if (row + 1 < rows) from = address_of<E>(from, stride);
      }
      transpose(tile);
      KILN_UNROLLED for (int column = 0; column < lanes; ++column) {
        if (first + column < n) columns[first + column] = tile[column];
      }
    });
  }

  template <Element E>
  KILN_ON_CPU void store(void* y, i64 stride, i64 rows, i64 n) const {
    each_vector<1>(0, n, [&](i64 first, auto count, int /*chain*/) KILN_LAMBDA {
      Floats tile[lanes];
      KILN_UNROLLED for (int column = 0; column < lanes; ++column) tile[column] =
          first + column < n ? columns[first + column] : Floats{};
      transpose(tile);
      KILN_UNROLLED for (int row = 0; row < lanes; ++row) {
        if (row < rows) write<E>(y, row * stride + first, count, tile[row]);
      }
    });
  }
};

// Calls visit(first row, rows) for a thread's share of the groups of `lanes` rows.
template <class Visit>
KILN_ON_CPU void each_lane_group(i64 rows, int thread, int threads, Visit visit) {
  const Items mine = even_share(ceil_div(rows, lanes), thread, threads);
  for (i64 group = mine.begin; group < mine.end; ++group)
    visit(group * lanes, least<i64>(lanes, rows - group * lanes));
}

}  // namespace bulk
}  // namespace KILN_ISA
}  // namespace kiln::cpu
