// The sizes of a dense product on the GPU, for its device code and its launch plan alike.
//
// y[rows, columns] = a[rows, k] times the transpose of b[columns, k]. A line is a row of a or of b. A warp
// keeps `rows` x `columns` outputs, and a block takes `depth` values of each line in a step.
#pragma once

#include "kernel_templates/gpu/matmul/tensor/layout.cuh"

namespace kiln::gpu::gemm {

struct Tuning {
  int row_warps = 2;
  int column_warps = 2;
  int rows = 32;
  int columns = 32;
  int depth = 16;
  int buffers = 2;     // steps held in shared memory
  bool ahead = false;  // whether the next operands go to registers while these are multiplied
  int parts = 1;       // blocks along k
};

inline constexpr int max_parts = 16;
inline constexpr int slice_rows = 16;  // a warp stores so many rows of outputs at a time

struct Sizes {
  i64 batch;
  i64 rows;
  i64 columns;
  i64 k;

  // A part's sums, in the workspace, have whole fours of columns.
  [[nodiscard]] KILN_INLINE constexpr i64 sum_columns() const { return round_up(columns, 4); }
  [[nodiscard]] KILN_INLINE constexpr i64 sums() const { return batch * rows * sum_columns(); }
  [[nodiscard]] KILN_INLINE constexpr int parts(int wanted) const { return parts_at(wanted, sums(), 1); }
};

// How the operands reach shared memory. One that gathers passes through registers, a value at a time.
struct Feed {
  int value_bytes;  // in shared memory: 2 for tensor cores, else 4
  bool a_gathers;
  bool b_gathers;
};

struct Layout {
  KILN_INLINE constexpr Layout(Tuning t, int value_bytes, int warp = warp_size)
      : threads(t.row_warps * t.column_warps * warp),
        block_rows(t.row_warps * t.rows),
        block_columns(t.column_warps * t.columns),
        line_bytes(t.depth * value_bytes + (value_bytes == 4 ? 4 : 0)),
        buffer_bytes((block_rows + block_columns) * line_bytes),
        slice_pitch(4 * (t.columns + 8)),
        shared_bytes(most(t.buffers * buffer_bytes, threads / warp * slice_rows * slice_pitch)) {}

  int threads;
  int block_rows;
  int block_columns;
  int line_bytes;  // with its share of the padding
  int buffer_bytes;
  int slice_pitch;
  int shared_bytes;
};

// About how many registers a thread needs.
KILN_INLINE constexpr int registers_for(Tuning t, Feed feed, int warp = warp_size) {
  const Layout layout(t, feed.value_bytes, warp);
  const int operands = feed.value_bytes == 2 ? (t.rows + t.columns) / 4 : t.rows + t.columns * 16 / warp + 4;
  const int pieces = (layout.block_rows + layout.block_columns) * t.depth * feed.value_bytes / 16;
  const int gathered = (feed.a_gathers ? layout.block_rows : 0) + (feed.b_gathers ? layout.block_columns : 0);
  return t.rows * t.columns / warp + operands * (t.ahead ? 2 : 1) +
         (2 * pieces + 3 * gathered * t.depth / 2) / layout.threads + 28;
}

}  // namespace kiln::gpu::gemm
