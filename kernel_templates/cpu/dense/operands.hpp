// The operands of a blocked product (gemm.hpp), where they are plain matrices.
//
// A left operand is [m][k]. In place, row(i) points to F32, and run(first, end) says where the values
// from `first` on lie in every row, as far as they are contiguous. Else stage() copies some rows.
//
// A right operand is [k][n]. pack() copies a block of it into panels, and at() reads one that has no need to.
#pragma once

#include "kernel_templates/common/rows16.hpp"
#include "kernel_templates/cpu/dense/lookahead.hpp"
#include "kernel_templates/cpu/share.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {
namespace dense {

struct Run {
  i64 offset;
  i64 length;
};

struct PlainLeft {
  Matrix matrix;
  bool transposed = false;

  [[nodiscard]] KILN_ON_CPU const float* row(i64 i) const {
    return static_cast<const float*>(matrix.data) + i * matrix.stride;
  }
  // About how far one row is from the next.
  [[nodiscard]] KILN_ON_CPU i64 pitch() const { return matrix.stride; }
  static KILN_ON_CPU Run run(i64 first, i64 end) { return {first, end - first}; }

  KILN_ON_CPU void stage(Items rows, Items steps, float* to, i64 stride) const {
    if (transposed) {
      copy_transposed<true>(matrix.from(steps.begin, rows.begin), steps.end - steps.begin,
                            rows.end - rows.begin, to, stride);
    } else {
      copy(matrix.from(rows.begin, steps.begin), rows.end - rows.begin, steps.end - steps.begin, to, stride);
    }
  }
};

// Columns of the right operand in F32, `Width` to a panel, in which each step's values follow the last's.
template <int Width>
struct Panels {
  float* data;
  i64 steps;

  [[nodiscard]] KILN_ON_CPU float* at(i64 step, i64 column) const {
    return data + column / Width * Width * steps + step * Width + column % Width;
  }
};

struct PlainRight {
  enum class Order { by_step, by_column, strips };  // [k][n], [n][k], or Layout::rows16

  Matrix matrix;  // for strips, the stride is k
  Order order = Order::by_step;

  // Where the vector that starts at a column has its first step, and each next one as a row.
  [[nodiscard]] KILN_ON_CPU Matrix at(i64 column) const {
    if (order == Order::by_step) return matrix.from(0, column);
    const i64 within = lanes == rows16::rows ? 0 : column % rows16::rows;
    return {matrix.type, matrix.from(column - within, within).data, rows16::rows};
  }

  [[nodiscard]] KILN_ON_CPU Lookahead lookahead(Items steps, Items columns) const {
    const i64 depth = steps.end - steps.begin;
    const i64 count = columns.end - columns.begin;
    if (order == Order::by_step) return {matrix.from(steps.begin, columns.begin), depth, count};
    if (order == Order::by_column) return {matrix.from(columns.begin, steps.begin), count, depth};
    const Matrix strips{matrix.type, at(columns.begin).from(steps.begin, 0).data,
                        rows16::rows * matrix.stride};
    return {strips, ceil_div(count, rows16::rows), rows16::rows * depth};
  }

  // Strips end in zeros.
  [[nodiscard]] KILN_ON_CPU i64 readable(i64 count) const {
    return order == Order::strips && count > 0 ? lanes : count;
  }

  template <bool Far, int Width>
  KILN_ON_CPU void pack(Items steps, Items columns, Panels<Width> to) const {
    const i64 count = columns.end - columns.begin;
    if (order == Order::by_column) {
      KILN_ROLLED for (i64 column = 0; column < count; column += Width) {
        copy_transposed<Far>(matrix.from(columns.begin + column, steps.begin),
                             least<i64>(Width, count - column), to.steps, to.at(0, column), Width);
      }
      return;
    }
    for (i64 step = 0; step < to.steps; ++step) {
      each_vector(count, [&](i64 column, i64 lanes_left) KILN_LAMBDA {
        const Matrix from = at(columns.begin + column);
        if constexpr (Far) from.prefetch<2>(steps.begin + step + 8, 0);
        store(to.at(step, column), from.at(steps.begin + step, 0, lanes_left));
      });
    }
  }
};

// Where a product goes, and what is added to it.
struct Target {
  Element type;
  void* data;
  i64 start;
  i64 stride;
  const float* column_bias = nullptr;
  const float* row_bias = nullptr;
  const void* residual = nullptr;  // laid out like `data`, which it may be
};

template <class Left, class Right>
struct Operands {
  Left left;
  Right right;
  Target target;
};

}  // namespace dense
}  // namespace KILN_ISA
}  // namespace kiln::cpu
