// F16 or BF16 products on tensor cores, with F32 sums: a Math for frame.cuh.
//
// Tiles keep the order that they have in memory, and load_matrices transposes those that lie across k.
#pragma once

#include "kernel_templates/gpu/gemm/layout.cuh"

namespace kiln::gpu::gemm {

template <class Q, Tuning T>
class TensorMath {
  static constexpr int row_tiles = T.rows / 16;
  static constexpr int column_pairs = T.columns / 16;

 public:
  static constexpr int value_bytes = 2;
  static constexpr int turn_depth = 16;

  // Each row's vectors are swizzled, so that the same vector of 8 rows lies in 8 different groups of banks.
  template <bool AlongK, int Lines>
  struct Tile {
    static constexpr bool along_k = AlongK;
    static constexpr int value_bytes = 2;
    static constexpr int lines = Lines;
    static constexpr int depth = T.depth;

    static KILN_DEVICE u32 offset(u32 outer, u32 vector) {
      constexpr u32 vectors = (AlongK ? depth : Lines) / 8;
      constexpr u32 keys = least(vectors, 8U);
      return (outer * vectors + (vector ^ (outer / (8 / keys) % keys))) * 16;
    }
  };

  struct Operands {
    Fragment<u32> a[row_tiles];
    Fragment<u32> b[column_pairs];
  };

  template <class TileA, class TileB>
  static KILN_DEVICE Operands read(const u8* a, u32 row, const u8* b, u32 column, int turn) {
    Operands operands;
    read_lines<TileA, true>(a, row, turn, operands.a);
    read_lines<TileB, false>(b, column, turn, operands.b);
    return operands;
  }

  // Back and forth, so that each product shares an operand with the last.
  KILN_DEVICE void add(const Operands& operands) {
    KILN_UNROLL for (int j = 0; j < 2 * column_pairs; ++j) {
      const u32* b = operands.b[j / 2].at + j % 2 * 2;
      KILN_UNROLL for (int step = 0; step < row_tiles; ++step) {
        const int i = j % 2 == 0 ? step : row_tiles - 1 - step;
        mma_16bit<Q::element>(operands.a[i], {{b[0], b[1]}}, sums_[i][j]);
      }
    }
  }

  KILN_DEVICE void write_slice(int slice, u8* to, int pitch) const {
    const u32 lane = thread_index().x % warp_size;
    KILN_UNROLL for (int i = 0; i < 4 * column_pairs; ++i) {
      const float* pair = sums_[slice][i / 2].at + i % 2 * 2;
      store_shared(to + (lane / 4 + i % 2 * 8) * pitch + lane % 4 * 8 + i / 2 * 32,
                   Words<2>{{bits_as<u32>(pair[0]), bits_as<u32>(pair[1])}});
    }
  }

 private:
  template <class From, bool IsA, int Count>
  static KILN_DEVICE void read_lines(const u8* tile, u32 first, int turn, Fragment<u32> (&fragments)[Count]) {
    const MatrixRow own = matrix_row<IsA == From::along_k>();
    KILN_UNROLL for (int i = 0; i < Count; ++i) {
      const u32 offset =
          From::along_k ? From::offset(first + own.row, 2 * turn + own.half) + From::offset(16 * i, 0)
                        : From::offset(own.row, first / 8 + 2 * i + own.half) + From::offset(16 * turn, 0);
      fragments[i] = load_matrices<!From::along_k>(tile + offset);
    }
  }

  Fragment<float> sums_[row_tiles][2 * column_pairs] = {};
};

}  // namespace kiln::gpu::gemm
