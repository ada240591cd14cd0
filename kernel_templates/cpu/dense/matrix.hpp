// Matrices of any element type, and their copies in F32.
#pragma once

#include "kernel_templates/cpu/simd/partial.hpp"
#include "kernel_templates/cpu/simd/transpose.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace dense {

// The address may lie outside any array, which a prefetch ignores. Level 3 is the first cache, 2 the second.
template <int Level>
KILN_ON_CPU void fetch(const void* near, i64 bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<u64>(near) + static_cast<u64>(bytes)), 0,
                     Level);
}

struct Matrix {
  Element type;
  const void* data;
  i64 stride;  // elements from one row to the next

  [[nodiscard]] KILN_ON_CPU Matrix from(i64 row, i64 column) const {
    return {type, static_cast<const u8*>(data) + (row * stride + column) * bytes_of(type), stride};
  }
  [[nodiscard]] KILN_ON_CPU Floats at(i64 row, i64 column, i64 count = lanes) const {
    return load_first(type, data, row * stride + column, count);
  }
  template <int Level>
  KILN_ON_CPU void prefetch(i64 row, i64 column) const {
    fetch<Level>(data, (row * stride + column) * bytes_of(type));
  }
};

// Calls visit(first, count) for each vector of `size` elements. Whole ones have a constant count.
template <class Visit>
KILN_ON_CPU void each_vector(i64 size, Visit visit) {
  i64 first = 0;
  for (; first + lanes <= size; first += lanes) visit(first, lanes);
  if (first < size) visit(first, size - first);
}

// Both copies fill each row of `to` with zeros up to a whole vector.
KILN_ON_CPU void copy(Matrix from, i64 rows, i64 columns, float* to, i64 to_stride) {
  for (i64 row = 0; row < rows; ++row) {
    each_vector(columns, [&](i64 column, i64 count) KILN_LAMBDA {
      from.prefetch<2>(row + 8, column);
      store(to + row * to_stride + column, from.at(row, column, count));
    });
  }
}

__attribute__((noinline)) inline void transpose_edge(Matrix from, i64 rows, i64 columns, float* to,
                                                     i64 to_stride) {
  Floats square[lanes];
  KILN_UNROLLED for (int row = 0; row < lanes; ++row) square[row] =
      row < rows ? from.at(row, 0, columns) : Floats{};
  transpose(square);
  KILN_UNROLLED for (int column = 0; column < lanes; ++column) {
    if (column < columns) store(to + column * to_stride, square[column]);
  }
}

// `Far` is for a matrix that may not be in cache.
template <bool Far>
KILN_ON_CPU void copy_transposed(Matrix from, i64 rows, i64 columns, float* to, i64 to_stride) {
  for (i64 row = 0; row < rows; row += lanes) {
    KILN_ROLLED for (i64 column = 0; column < columns; column += lanes) {
      const Matrix corner = from.from(row, column);
      float* place = to + column * to_stride + row;
      if (row + lanes > rows || column + lanes > columns) {
        transpose_edge(corner, lanes_below(rows, row), lanes_below(columns, column), place, to_stride);
        continue;
      }
      Floats square[lanes];
      KILN_UNROLLED for (int i = 0; i < lanes; ++i) {
        if constexpr (Far) corner.prefetch<2>(lanes + i, 0);
        square[i] = corner.at(i, 0);
      }
      transpose(square);
      KILN_UNROLLED for (int i = 0; i < lanes; ++i) store(place + i * to_stride, square[i]);
    }
  }
}

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
