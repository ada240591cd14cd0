// The plainest matmul. It reads weights a byte at a time through the quant policy, so it takes every policy,
// and assumes nothing of shape or alignment. A few lanes share some outputs and take turns at four weights
// each.
#pragma once

#include "kernel_templates/common/quant/policy.hpp"
#include "kernel_templates/gpu/matmul/edges.cuh"

namespace kiln::gpu {

struct GenericTuning {
  int warps = 4;
  int lanes = 32;   // that share outputs, and split k
  int rows = 1;     // of weights, for those lanes
  int columns = 1;  // rows of x
  int unroll = 1;   // turns in one pass of the loop

  [[nodiscard]] KILN_INLINE constexpr int block_rows(int warp = warp_size) const {
    return warps * warp / lanes * rows;
  }
};

template <class Quant, GenericTuning T, class Shape>
struct GenericCode {
  using Call = MatMulCall;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;
  template <int Stage>
  static constexpr int resident = 1;

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    constexpr int block_rows = T.block_rows();
    const MatMulProblem problem = Shape::resolve(call.problem);
    const int first_row =
        first_row_of_block(block_rows) + static_cast<int>(thread_index().x / T.lanes) * T.rows;
    const int first_column = static_cast<int>(block_index().x) * T.columns;
    const Quads x(problem, call.args);
    float sums[T.rows][T.columns] = {};
    KILN_NO_UNROLL
    for (u32 first = thread_index().x % T.lanes * 4; first < problem.k; first += 4 * T.lanes * T.unroll) {
      KILN_UNROLL for (int turn = 0; turn < T.unroll; ++turn) {
        const u32 i = first + turn * 4 * T.lanes;
        if (i >= problem.k) continue;
        Floats<4> values[T.columns];
        x.read_columns<T.columns>(first_column, 1, static_cast<int>(i), values);
        KILN_UNROLL for (int row = 0; row < T.rows; ++row) {
          const i64 offset = least<i64>(first_row + row, problem.n - 1) * row_bytes<Quant>(problem.k);
          const Floats<4> weights = decode(static_cast<const u8*>(call.args.weights) + offset, i, problem.k);
          KILN_UNROLL for (int j = 0; j < 4 * T.columns; ++j)
            sums[row][j / 4] = multiply_add(weights.at[j % 4], values[j / 4].at[j % 4], sums[row][j / 4]);
        }
      }
    }
    KILN_UNROLL for (int i = 0; i < T.rows * T.columns; ++i) {
      store_team_sum<T.lanes>(problem, call.args, first_column + i / T.rows, first_row + i % T.rows,
                              sums[i % T.rows][i / T.rows]);
    }
  }

 private:
  // Weights i to i + 3 of a row, or zero past its end.
  static KILN_DEVICE Floats<4> decode(const u8* row, u32 i, i64 k) {
    Floats<4> weights;
    if constexpr (DenseQuant<Quant>) {
      KILN_UNROLL for (int j = 0; j < 4; ++j)
        weights.at[j] = i + j < k ? load_element(Quant::element, row, i + j) : 0.0F;
    } else {
      const ByteReader block{row + i / Quant::weights * block_bytes<Quant>};
      const auto in_block = static_cast<int>(i % Quant::weights);
      const GroupFactors factors = group_factors<Quant>(block, in_block / Quant::group);
      const u32 codes = code_bytes<Quant>(block, in_block);
      KILN_UNROLL for (int j = 0; j < 4; ++j)
        weights.at[j] =
            multiply_add(factors.scale, static_cast<float>(value_of(codes >> (8 * j) & 255U)), -factors.min);
    }
    return weights;
  }

  // An array with an index known only at run time would live in local memory.
  static KILN_DEVICE int value_of(u32 code) {
    if constexpr (HasTable<Quant>) {
      constexpr u64 low = table_bytes(0);
      constexpr u64 high = table_bytes(8);
      return static_cast<i8>((code < 8 ? low : high) >> (code % 8 * 8));
    } else {
      return code_value<Quant>(code);
    }
  }

  static KILN_INLINE constexpr u64 table_bytes(u32 first) {
    u64 bytes = 0;
    for (u32 i = 0; i < 8; ++i)
      bytes |= static_cast<u64>(static_cast<u8>(code_value<Quant>(first + i))) << (8 * i);
    return bytes;
  }
};

}  // namespace kiln::gpu
