// Exact matmul for a few rows of x. A block turns a stretch of all of them into F32 in shared memory, once,
// in the order in which lanes will read it. Each lane holds slices of its own, and decodes each weight once
// for all these rows.
#pragma once

#include "kernel_templates/gpu/matmul/row_slice.cuh"

namespace kiln::gpu {

struct BatchedTuning {
  int warps = 4;
  int lanes = 32;   // that share rows of weights, and split k
  int rows = 2;     // of weights, for those lanes
  int columns = 8;  // rows of x
  int unroll = 1;   // slices of each row that a lane takes in a step

  [[nodiscard]] KILN_INLINE constexpr int block_rows(int warp = warp_size) const {
    return warps * warp / lanes * rows;
  }
  // In 16-byte quads. Shared memory holds, column by column, quad 0 of every slice, then quad 1 and so on;
  // the padding puts a slice's quads in different banks.
  [[nodiscard]] KILN_INLINE constexpr int pitch(int slice_weights) const {
    return static_cast<int>(round_up(lanes * unroll, 8)) + most(32 / slice_weights, 1);
  }
  [[nodiscard]] KILN_INLINE constexpr int shared_bytes(int slice_weights) const {
    return columns * slice_weights * 4 * pitch(slice_weights);
  }
};

template <class Quant, BatchedTuning T, class Shape>
struct BatchedCode {
  using Call = MatMulCall;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;
  template <int Stage>
  static constexpr int resident = 1;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    const u32 lane = thread_index().x % T.lanes;
    const int first_row =
        first_row_of_block(block_rows) + static_cast<int>(thread_index().x / T.lanes) * T.rows;
    const auto slices = static_cast<u32>(ceil_div(problem.k, Weights::weights));
    float sums[T.rows][T.columns] = {};
    KILN_NO_UNROLL
    for (u32 first = 0; first < slices; first += step_slices) {
      // These loads are in flight while x is staged.
      Weights weights[T.unroll][T.rows];
      KILN_UNROLL for (int i = 0; i < T.unroll * T.rows; ++i) {
        weights[i / T.rows][i % T.rows].read(problem, call.args.weights,
                                             least<i64>(first_row + i % T.rows, problem.n - 1),
                                             least<u32>(first + i / T.rows * T.lanes + lane, slices - 1));
      }
      barrier();
      stage_x(problem, call.args, first);
      barrier();
      KILN_UNROLL for (int i = 0; i < T.unroll; ++i) {
        const u32 slice = i * T.lanes + lane;
        if (slices % step_slices == 0 || first + slice < slices)
          add(weights[i], dynamic_shared() + slice * 16, sums);
      }
    }
    KILN_UNROLL for (int i = 0; i < T.rows * T.columns; ++i) {
      store_team_sum<T.lanes>(problem, call.args, first_column() + i / T.rows, first_row + i % T.rows,
                              sums[i % T.rows][i / T.rows]);
    }
  }

 private:
  using Weights = RowSlice<Quant>;
  static constexpr int block_rows = T.block_rows();
  static constexpr int step_slices = T.lanes * T.unroll;
  static constexpr int quads = Weights::weights / 4;
  static constexpr int pitch = 16 * T.pitch(Weights::weights);

  static KILN_DEVICE int first_column() { return static_cast<int>(block_index().x) * T.columns; }

  static KILN_DEVICE void stage_x(const MatMulProblem& problem, const MatMulArgs& args, u32 first) {
    const Quads x(problem, args);
    KILN_NO_UNROLL
    for (u32 i = thread_index().x; i < step_slices * quads; i += threads<0>) {
      const int position = Weights::position(first + i / quads, i % quads * 4);
      Floats<4> values[T.columns];
      x.read_columns<T.columns>(first_column(), 1, position, values);
      KILN_UNROLL for (int column = 0; column < T.columns; ++column)
        store_quad(dynamic_shared() + (column * quads + i % quads) * pitch + i / quads * 16,
                   values[column].at);
    }
  }

  static KILN_DEVICE void add(const Weights* weights, const u8* x, float (&sums)[T.rows][T.columns]) {
    KILN_UNROLL for (int quad = 0; quad < quads; ++quad) {
      Floats<run_weights> runs[T.rows];
      KILN_UNROLL for (int row = 0; row < T.rows; ++row)
        runs[row] = weights[row].run(quad / 2 * run_weights);
      KILN_UNROLL for (int column = 0; column < T.columns; ++column) {
        const Floats<4> values = load_quad(x + (column * quads + quad) * pitch);
        KILN_UNROLL for (int i = 0; i < 4 * T.rows; ++i) {
          float& sum = sums[i % T.rows][column];
          sum = multiply_add(runs[i % T.rows].at[quad % 2 * 4 + i / T.rows], values.at[i / T.rows], sum);
        }
      }
    }
  }
};

}  // namespace kiln::gpu
