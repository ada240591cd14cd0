// The two stages of every CPU matmul kernel, from parts that other operations also call. A kernel has:
//
//     prepare(problem, call, thread, threads, row_of)   rewrites x into the workspace; row_of(column) is read
//                                                       like a Row
//     prepared_bytes(problem, m)                        how much that writes
//     patches(problem, m)                               how y is cut into items of work
//     multiply(problem, call, patch, place)             computes one, storing x's row c in y's row place(c)
#pragma once

#include "kernel_templates/common/matmul.hpp"
#include "kernel_templates/cpu/row.hpp"
#include "kernel_templates/cpu/share.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {

struct Patch {
  i64 tile;    // of the weights' rows
  i64 column;  // the first of x's rows
};

struct Patches {
  i64 rows;  // of one patch
  i64 columns;
  i64 tiles;
  i64 panels;
  i64 stack;  // so many tiles meet one panel of x, while it is in cache, before they meet the next

  KILN_ON_CPU Patches(i64 n, i64 m, i64 patch_rows, i64 patch_columns, i64 stacked_tiles = 1)
      : rows(patch_rows),
        columns(patch_columns),
        tiles(ceil_div(n, patch_rows)),
        panels(ceil_div(m, patch_columns)),
        stack(stacked_tiles) {}

  [[nodiscard]] KILN_ON_CPU i64 count() const { return tiles * panels; }

  [[nodiscard]] KILN_ON_CPU Patch at(i64 item) const {
    if (panels == 1) return {item, 0};
    const i64 first = item / (stack * panels) * stack;
    const i64 height = least(stack, tiles - first);
    const i64 place = item - first * panels;
    return {first + place % height, place / height * columns};
  }
};

struct InOrder {
  KILN_ON_CPU i64 operator()(i64 column) const { return column; }
};

template <class Kernel, class Shape, int Chunks>
struct Frame {  // NOLINT(bugprone-crtp-constructor-accessibility): it has only static members
  using Call = MatMulCall;
  static constexpr int stages = 2;

  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    if constexpr (Stage == 0) {
      reset_counter(call.workspace, thread);
      const i64 stride = x_stride(problem, call.args);
      Kernel::prepare(problem, call, thread, threads, [&](i64 column) KILN_LAMBDA {
        return Row{problem.x_type, call.args.x, column * stride};
      });
    } else {
      const Patches patches = Kernel::patches(problem, call.args.m);
      share<Chunks>(patches.count(), call.workspace, thread, threads, [&](i64 item) KILN_LAMBDA {
        Kernel::multiply(problem, call, patches.at(item), InOrder{});
      });
    }
  }

  // Not inlined, so that several products of one shape share their code.
  template <class Place = InOrder>
  __attribute__((noinline)) static void multiply_items(const Call& call, Items items, Place place = {}) {
    const MatMulProblem problem = Shape::resolve(call.problem);
    const Patches patches = Kernel::patches(problem, call.args.m);
    for (i64 item = items.begin; item < items.end; ++item)
      Kernel::multiply(problem, call, patches.at(item), place);
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
