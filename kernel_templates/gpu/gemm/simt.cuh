// Exact F32 products on the ordinary cores: a Math for frame.cuh.
//
// A warp's lanes are 4 rows by 8 or 16 columns, and each keeps squares of 4 x 4 outputs. Whichever way a tile
// lies, four loads of 16 bytes give a lane 4 lines by 4 values of k, so nothing is transposed on the way in.
#pragma once

#include "kernel_templates/gpu/gemm/layout.cuh"
#include "kernel_templates/gpu/matmul/edges.cuh"

namespace kiln::gpu::gemm {

template <class Q, Tuning T>
class SimtMath {
  static constexpr int across = warp_size / 4;
  static constexpr int own_rows = T.rows / 4;
  static constexpr int own_columns = T.columns / across;
  static_assert(own_columns % 4 == 0, "kiln: a warp needs at least as many columns as it has lanes");

 public:
  static constexpr int value_bytes = 4;
  static constexpr int turn_depth = 4;

  // Along k, 16 bytes follow each 4 lines, so that neighbouring lanes read different banks.
  template <bool AlongK, int Lines>
  struct Tile {
    static constexpr bool along_k = AlongK;
    static constexpr int value_bytes = 4;
    static constexpr int lines = Lines;
    static constexpr int depth = T.depth;

    static KILN_DEVICE u32 offset(u32 outer, u32 vector) {
      return AlongK ? outer * depth * 4 + (outer / 4 + vector) * 16 : outer * Lines * 4 + vector * 16;
    }
  };

  struct Operands {
    float a[own_rows][turn_depth];
    float b[own_columns][turn_depth];
  };

  template <class TileA, class TileB>
  static KILN_DEVICE Operands read(const u8* a, u32 row, const u8* b, u32 column, int turn) {
    Operands operands;
    read_lines<TileA, 4>(a, row / 4 + lane() / across, turn, operands.a);
    read_lines<TileB, across>(b, column / 4 + lane() % across, turn, operands.b);
    return operands;
  }

  // Four columns at a time, so that the others' operands need no registers yet.
  KILN_DEVICE void add(const Operands& operands) {
    KILN_UNROLL for (int first = 0; first < own_columns; first += 4) {
      KILN_UNROLL for (int step = 0; step < 4 * turn_depth; ++step) {
        const int k = step / 4;
        const int j = first + step % 4;
        KILN_UNROLL for (int i = 0; i < own_rows; ++i)
          sums_[i][j] = multiply_add(operands.a[i][k], operands.b[j][k], sums_[i][j]);
      }
    }
  }

  KILN_DEVICE void write_slice(int slice, u8* to, int pitch) const {
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      KILN_UNROLL for (int j = 0; j < own_columns; j += 4)
        store_quad(to + (lane() / across * 4 + i) * pitch + lane() % across * 16 + j * 4 * across,
                   &sums_[4 * slice + i][j]);
    }
  }

 private:
  static KILN_DEVICE u32 lane() { return thread_index().x % warp_size; }

  // `quad` counts fours of lines, and this lane's lie `Lanes` of those apart.
  template <class From, int Lanes, int Count>
  static KILN_DEVICE void read_lines(const u8* tile, u32 quad, int turn, float (&values)[Count][turn_depth]) {
    const u8* own = tile + (From::along_k ? From::offset(4 * quad, 0) : From::offset(0, quad));
    KILN_UNROLL for (int i = 0; i < Count; ++i) {
      const int quads = i / 4 * Lanes;
      const Floats<4> loaded = load_quad(own + (From::along_k ? From::offset(4 * quads + i % 4, turn)
                                                              : From::offset(4 * turn + i % 4, quads)));
      KILN_UNROLL for (int j = 0; j < 4; ++j)
        (From::along_k ? values[i][j] : values[i / 4 * 4 + j][i % 4]) = loaded.at[j];
    }
  }

  float sums_[own_rows][own_columns] = {};
};

}  // namespace kiln::gpu::gemm
