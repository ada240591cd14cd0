// Prefill attention in F16 on tensor cores: a Math for frame.cuh. The logits come out of one product in the
// very lanes in which the next wants its weights, so they never leave the registers.
#pragma once

#include "kernel_templates/gpu/prefill/frame.cuh"

namespace kiln::gpu::prompt {

template <Tuning T, int MostWidth, int MostSpan>
class TensorMath {
  static constexpr int row_tiles = T.rows / 16;

 public:
  static constexpr int value_bytes = 2;
  static constexpr float headroom = 7;  // keeps small weights from F16's subnormals
  static constexpr int own_rows = 2 * row_tiles;
  static constexpr int own_keys = T.keys / 4;
  static constexpr int team = 4;

  KILN_DEVICE explicit TensorMath(const Layout& layout) : layout_(layout) {}

  static KILN_DEVICE int row(int i) { return 8 * i + flash::lane_number() / 4; }
  static KILN_DEVICE int key(int j) { return j / 2 * 8 + j % 2 + flash::lane_number() % 4 * 2; }
  KILN_DEVICE float& logit(int i, int j) { return logits_[i / 2][j / 2].at[i % 2 * 2 + j % 2]; }

  KILN_DEVICE void score(const u8* queries, const u8* keys) {
    KILN_UNROLL for (int at = 0; at < own_rows * own_keys; ++at)
      logit(at / own_keys, at % own_keys) = 0;
    KILN_UNROLL for (int value = 0; value < MostWidth; value += 16) {
      if (value >= layout_.width) continue;
      Fragment<u32> a[row_tiles];
      KILN_UNROLL for (int i = 0; i < row_tiles; ++i)
        a[i] = load_matrices<false>(corner<true>(queries, layout_.pitch, 16 * i, value));
      KILN_UNROLL for (int j = 0; j < T.keys; j += 16)
        multiply(a, load_matrices<false>(corner<false>(keys, layout_.pitch, j, value)), logits_, j / 8);
    }
  }

  KILN_DEVICE void rescale(int i, float factor) {
    KILN_UNROLL for (int j = 0; j < MostSpan / 4; ++j)
      sums_[i / 2][j / 2].at[i % 2 * 2 + j % 2] *= factor;
  }

  KILN_DEVICE void add(const u8* values, u8* /*scratch*/) {
    KILN_UNROLL for (int j = 0; j < T.keys; j += 16) {
      Fragment<u32> a[row_tiles];
      KILN_UNROLL for (int i = 0; i < 4 * row_tiles; ++i) {
        const float* pair = logits_[i / 4][j / 8 + i / 2 % 2].at + i % 2 * 2;
        a[i / 4].at[i % 4] = pack_f16(pair[0], pair[1]);
      }
      KILN_UNROLL for (int value = 0; value < MostSpan; value += 16) {
        if (value < layout_.span)
          multiply(a, load_matrices<true>(corner<true>(values, layout_.value_pitch, j, value)), sums_,
                   value / 8);
      }
    }
  }

  KILN_DEVICE void write(u8* rows) const {
    KILN_UNROLL for (int at = 0; at < own_rows * MostSpan / 8; ++at) {
      const int i = at % own_rows;
      const int j = at / own_rows;
      const float* pair = sums_[i / 2][j].at + i % 2 * 2;
      if (8 * j < layout_.span)
        store_shared(rows + row(i) * layout_.pitch + 2 * key(2 * j), pack_f16(pair[0], pair[1]));
    }
  }

 private:
  template <bool DownFirst>
  static KILN_DEVICE const u8* corner(const u8* tile, int pitch, int first_row, int value) {
    const MatrixRow own = matrix_row<DownFirst>();
    return tile + own.row * pitch + own.half * 16 + (first_row * pitch + 2 * value);
  }

  // `b` holds two tiles of columns.
  template <int Columns>
  static KILN_DEVICE void multiply(const Fragment<u32>* a, Fragment<u32> b,
                                   Fragment<float> (&c)[row_tiles][Columns], int column) {
    KILN_UNROLL for (int i = 0; i < 2 * row_tiles; ++i)
      mma_16bit<Element::f16>(a[i / 2], {{b.at[i % 2 * 2], b.at[i % 2 * 2 + 1]}}, c[i / 2][column + i % 2]);
  }

  const Layout layout_;
  Fragment<float> logits_[row_tiles][T.keys / 8] = {};
  Fragment<float> sums_[row_tiles][MostSpan / 8] = {};
};

template <class Q, Tuning T, class Shape>
using TensorCode = Code<Q, T, Shape, TensorMath>;

}  // namespace kiln::gpu::prompt
