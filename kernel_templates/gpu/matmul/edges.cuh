// The edges of a product, for kernels that cut y into tiles: the grid's fold, and the end of a row of x.
#pragma once

#include "kernel_templates/common/matmul.hpp"
#include "kernel_templates/gpu/elements.cuh"

namespace kiln::gpu {

// The grid's x counts tiles of columns, so that blocks which read the same weights run together. Its y and z
// count tiles of rows, and a folded grid has a few too many.
KILN_DEVICE int first_row_of_block(int block_rows, u32 fold = block_index().z) {
  return static_cast<int>(fold * grid_size().y + block_index().y) * block_rows;
}

// The caller's x, four values at a time.
class Quads {
 public:
  KILN_DEVICE Quads(const MatMulProblem& problem, const MatMulArgs& args)
      : x_(args.x),
        type_(problem.x_type),
        stride_(x_stride(problem, args)),
        m_(static_cast<int>(args.m)),
        k_(static_cast<int>(problem.k)),
        is_aligned_(has_aligned_rows(type_, x_, stride_, args.m)) {}

  // From element i on, a multiple of 4, of `Count` columns that lie `apart`. Past the end of a row they are
  // zero, and past the last column they repeat it. One branch serves all, so that their loads are in flight
  // together.
  template <int Count>
  KILN_DEVICE void read_columns(int first, int apart, int i, Floats<4>* values) const {
    const auto index = [&](int column) { return least(first + column * apart, m_ - 1) * stride_ + i; };
    if (is_aligned_ && i + 4 <= k_) {
      KILN_UNROLL for (int column = 0; column < Count; ++column)
        values[column] = load_elements<4, true>(type_, x_, index(column));
    } else {
      KILN_UNROLL for (int j = 0; j < 4 * Count; ++j)
        values[j / 4].at[j % 4] = i + j % 4 < k_ ? load_element(type_, x_, index(j / 4) + j % 4) : 0.0F;
    }
  }

  [[nodiscard]] KILN_DEVICE Floats<4> at(int column, int i) const {
    Floats<4> values;
    read_columns<1>(column, 0, i, &values);
    return values;
  }

 private:
  const void* x_;
  Element type_;
  i64 stride_;
  int m_;
  int k_;
  bool is_aligned_;
};

// As bits, which order magnitudes as their values do and put NaN above all.
KILN_DEVICE u32 largest_magnitude(const Floats<4>& values) {
  u32 bits = 0;
  KILN_UNROLL for (const float value : values.at)
    bits = most(bits, bits_as<u32>(value) & 0x7FFFFFFFU);
  return bits;
}

// A power of two that brings the largest of some values to between 2^14 and 2^15, for F16, and its inverse.
struct F16Scaling {
  float factor = 1;
  float inverse = 1;
};

KILN_DEVICE F16Scaling f16_scaling(u32 largest_bits) {
  const u32 exponent = least(most(largest_bits >> 23, 15U), 254U);
  return {bits_as<float>((268 - exponent) << 23), bits_as<float>((exponent - 14) << 23)};
}

KILN_DEVICE void store_quad(u8* shared, const float* values) {
  store_shared(shared, bits_as<Words<4>>(Floats<4>{{values[0], values[1], values[2], values[3]}}));
}

KILN_DEVICE Floats<4> load_quad(const u8* shared) {
  return bits_as<Floats<4>>(load_shared<Words<4>>(shared));
}

// Adds `sum` over a team of `Lanes` neighbouring lanes, in a fixed order. The first of them stores it.
template <int Lanes>
KILN_DEVICE void store_team_sum(const MatMulProblem& problem, const MatMulArgs& args, int column, int row,
                                float sum) {
  KILN_UNROLL for (int mask = 1; mask < Lanes; mask *= 2)
    sum += shuffle_xor(sum, mask);
  if (thread_index().x % Lanes == 0 && row < problem.n && column < args.m)
    store_product(problem, args, column, row, sum);
}

}  // namespace kiln::gpu
