// Exact matmul for many rows of x. A block decodes a tile of weights to F32 in shared memory, beside a tile
// of x, and each thread keeps a small tile of y in registers. No sum crosses threads.
#pragma once

#include "kernel_templates/gpu/matmul/row_slice.cuh"

namespace kiln::gpu {

struct TiledTuning {
  int warps = 8;
  int lanes = 16;     // threads that lie along the rows of weights; the rest lie along the rows of x
  int rows = 4;       // of weights, for one thread
  int columns = 4;    // rows of x, for one thread
  int depth = 32;     // weights of a row in one step
  bool ahead = true;  // whether the next step's weights are loaded during this one

  [[nodiscard]] KILN_INLINE constexpr int block_rows() const { return lanes * rows; }
  [[nodiscard]] KILN_INLINE constexpr int block_columns(int warp = warp_size) const {
    return warps * warp / lanes * columns;
  }
  // An odd number of 16-byte quads, so that neighbouring rows start in different banks.
  [[nodiscard]] KILN_INLINE constexpr int pitch() const { return 4 * depth + 16; }
  [[nodiscard]] KILN_INLINE constexpr int shared_bytes(int warp = warp_size) const {
    return (block_rows() + block_columns(warp)) * pitch();
  }
  // The slices that one thread brings in a step.
  [[nodiscard]] KILN_INLINE constexpr int held(int slice_weights) const {
    return static_cast<int>(ceil_div(block_rows() * depth / slice_weights, warps * warp_size));
  }
};

template <class Quant, TiledTuning T, class Shape>
struct TiledCode {
  using Call = MatMulCall;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;
  template <int Stage>
  static constexpr int resident = T.rows * T.columns <= 16 ? most(16 / T.warps, 1) : 1;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    const auto row = static_cast<int>(thread_index().x % T.lanes);
    const auto column = static_cast<int>(thread_index().x / T.lanes);
    float sums[T.rows][T.columns] = {};
    Weights weights[held];
    if constexpr (T.ahead) read(problem, call.args, 0, weights);
    KILN_NO_UNROLL
    for (u32 first = 0; first < slices(problem); first += step_slices) {
      if constexpr (!T.ahead) read(problem, call.args, first, weights);
      barrier();
      stage_x(problem, call.args, first);
      stage_weights(problem, first, weights);
      if constexpr (T.ahead) read(problem, call.args, first + step_slices, weights);
      barrier();
      KILN_NO_UNROLL
      for (int byte = 0; byte < 4 * T.depth; byte += 32) {
        KILN_UNROLL for (int i = byte; i < byte + 32; i += 16)
          add(dynamic_shared() + row * pitch + i, x_tile() + column * pitch + i, sums);
      }
    }
    KILN_UNROLL for (int i = 0; i < T.rows * T.columns; ++i) {
      store_team_sum<1>(problem, call.args, first_column() + column + i / T.rows * across,
                        first_row_of_block(block_rows) + row + i % T.rows * T.lanes,
                        sums[i % T.rows][i / T.rows]);
    }
  }

 private:
  // Both tiles keep k in the order of the slices, which need not be the row's.
  using Weights = RowSlice<Quant>;
  static constexpr int block_rows = T.block_rows();
  static constexpr int block_columns = T.block_columns();
  static constexpr int across = block_columns / T.columns;
  static constexpr int pitch = T.pitch();
  static constexpr int held = T.held(Weights::weights);
  static constexpr int step_slices = T.depth / Weights::weights;

  static KILN_DEVICE int first_column() { return static_cast<int>(block_index().x) * block_columns; }
  static KILN_DEVICE u8* x_tile() { return dynamic_shared() + block_rows * pitch; }
  static KILN_DEVICE u32 slices(const MatMulProblem& problem) {
    return static_cast<u32>(ceil_div(problem.k, Weights::weights));
  }

  // The i-th slice that this thread brings. Eight neighbours take eight rows, and so store to different
  // banks.
  struct Task {
    bool exists;
    u32 row;
    u32 slice;
  };

  static KILN_DEVICE Task task(int i) {
    const u32 number = thread_index().x + i * threads<0>;
    constexpr int count = block_rows * step_slices;
    return {count % threads<0> == 0 || number < count, number / (8 * step_slices) * 8 + number % 8,
            number / 8 % step_slices};
  }

  static KILN_DEVICE void read(const MatMulProblem& problem, const MatMulArgs& args, u32 first,
                               Weights* weights) {
    KILN_UNROLL for (int i = 0; i < held; ++i) {
      const Task own = task(i);
      if (!own.exists) continue;
      weights[i].read(problem, args.weights,
                      least<i64>(first_row_of_block(block_rows) + own.row, problem.n - 1),
                      least(first + own.slice, slices(problem) - 1));
    }
  }

  static KILN_DEVICE void stage_weights(const MatMulProblem& problem, u32 first, const Weights* weights) {
    KILN_UNROLL for (int i = 0; i < held; ++i) {
      const Task own = task(i);
      if (!own.exists) continue;
      const bool inside = slices(problem) % step_slices == 0 || first + own.slice < slices(problem);
      u8* to = dynamic_shared() + own.row * pitch + own.slice * Weights::weights * 4;
      KILN_UNROLL for (int j = 0; j < Weights::weights; j += run_weights) {
        const Floats<run_weights> values = inside ? weights[i].run(j) : Floats<run_weights>{};
        store_quad(to + 4 * j, values.at);
        store_quad(to + 4 * j + 16, values.at + 4);
      }
    }
  }

  static KILN_DEVICE void stage_x(const MatMulProblem& problem, const MatMulArgs& args, u32 first) {
    constexpr int quads = T.depth / 4;
    constexpr int apart = threads<0> / quads;
    constexpr int batch = least(most(block_columns / apart, 1), 4);
    const u32 index = thread_index().x % quads * 4;
    const int position = Weights::position(first + index / Weights::weights, index % Weights::weights);
    const Quads x(problem, args);
    KILN_NO_UNROLL
    for (auto column = static_cast<int>(thread_index().x / quads); column < block_columns;
         column += batch * apart) {
      Floats<4> values[batch];
      x.read_columns<batch>(first_column() + column, apart, position, values);
      KILN_UNROLL for (int i = 0; i < batch; ++i)
        store_quad(x_tile() + (column + i * apart) * pitch + 4 * index, values[i].at);
    }
  }

  static KILN_DEVICE void add(const u8* weights, const u8* x, float (&sums)[T.rows][T.columns]) {
    Floats<4> rows[T.rows];
    KILN_UNROLL for (int row = 0; row < T.rows; ++row)
      rows[row] = load_quad(weights + row * T.lanes * pitch);
    KILN_UNROLL for (int column = 0; column < T.columns; ++column) {
      const Floats<4> values = load_quad(x + column * across * pitch);
      KILN_UNROLL for (int i = 0; i < 4 * T.rows; ++i) {
        float& sum = sums[i % T.rows][column];
        sum = multiply_add(rows[i % T.rows].at[i / T.rows], values.at[i / T.rows], sum);
      }
    }
  }
};

}  // namespace kiln::gpu
