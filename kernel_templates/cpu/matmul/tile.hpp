// Matmul for block-quantized weights, with one weight row in each lane of a vector.
//
// One broadcast of x then serves a whole vector of rows, scales decode as vectors, and no sum across lanes is
// left at the end. Stage 0 encodes x, in the order in which stage 1 reads it. In stage 1 a thread takes
// `vectors` vectors of rows and a panel of `columns * passes` rows of x. With one pass the sums stay in
// registers and weights are decoded as they are used; with more, each run of 32 is decoded once and meets the
// whole panel.
#pragma once

#include "kernel_templates/cpu/matmul/frame.hpp"
#include "kernel_templates/cpu/matmul/products.hpp"
#include "kernel_templates/cpu/prefetch.hpp"

namespace kiln::cpu {

struct TileTuning {
  int vectors = 1;
  int columns = 1;
  int passes = 1;
  int prefetch = 0;    // bytes; see Prefetcher
  int chunks = 0;      // see share()
  bool unroll = true;  // a block's runs, which makes every offset and shift a constant
};

inline namespace KILN_ISA {

template <class Q, TileTuning T, class Shape, class Product>
struct TileCode : Frame<TileCode<Q, T, Shape, Product>, Shape, T.chunks> {
  using Call = MatMulCall;

  template <class RowOf>
  static KILN_ON_CPU void prepare(const MatMulProblem& problem, const Call& call, int thread, int threads,
                                  RowOf row_of) {
    const i64 runs = problem.k / run_length;
    const Items mine = even_share(runs, thread, threads);
    for (i64 first = 0; first < call.args.m; first += panel_width) {
      const i64 width = width_of_panel(call.args.m, first);
      Run* panel = scratch_of<Run>(call.workspace) + first * runs;
      for (i64 column = first; column < first + width; ++column) {
        const auto row = row_of(least(column, call.args.m - 1));
        for (i64 run = mine.begin; run < mine.end; ++run) {
          Floats x[run_vectors] = {};
          if (column < call.args.m) {
            KILN_UNROLLED for (int i = 0; i < run_vectors; ++i) x[i] =
                row.at(run * run_length + i64{i} * lanes);
          }
          Product::encode(x, panel[run * width + column - first]);
        }
      }
    }
  }

  static KILN_ON_CPU i64 prepared_bytes(const MatMulProblem& problem, i64 m) {
    return round_up(m, T.columns) * (problem.k / run_length) * i64{sizeof(Run)};
  }

  static KILN_ON_CPU Patches patches(const MatMulProblem& problem, i64 m) {
    const i64 rows = problem.layout == Layout::rows16 ? lanes : rows_per_vector_in_place(problem.n);
    return {problem.n, m, T.vectors * rows, panel_width, T.passes == 1 ? 1 : 16};
  }

  template <class Place>
  static KILN_ON_CPU void multiply(const MatMulProblem& problem, const Call& call, Patch patch, Place place) {
    if (problem.layout == Layout::rows16) {
      multiply_panel<PackedPieces<Q>, true>(problem, call, patch, place);
    } else {
      multiply_panel<TransposedPieces<Q>, false>(problem, call, patch, place);
    }
  }

 private:
  using Run = typename Product::Run;
  using Operand = typename Product::Operand;
  using Factors = LaneFactors[T.vectors][Product::groups];
  using Sums = Floats[T.columns][T.vectors];

  static constexpr int panel_width = T.columns * T.passes;
  static constexpr int tile_rows = T.vectors * lanes;
  static constexpr int block_runs = Q::weights / run_length;

  // The last panel is narrower, and padded with zeros to whole passes.
  static KILN_ON_CPU i64 width_of_panel(i64 m, i64 first) {
    return least<i64>(panel_width, round_up(m - first, T.columns));
  }

  template <class Pieces, bool Packed, class Place>
  static KILN_ON_CPU void multiply_panel(const MatMulProblem& problem, const Call& call, Patch patch,
                                         Place place) {
    const i64 bytes = row_bytes<Q>(problem.k);
    RowVector rows[T.vectors];
    KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) {
      rows[v] = (Packed ? packed_rows : rows_in_place)(call.args.weights, problem.n, bytes,
                                                       patch.tile * T.vectors + v);
    }
    const i64 first = patch.column;
    const i64 row_step = rows_per_vector_in_place(problem.n) == 1 ? 0 : bytes;
    const int passes = T.passes == 1 ? 1 : static_cast<int>(width_of_panel(call.args.m, first) / T.columns);
    const Run* x = scratch_of<Run>(call.workspace) + first * (problem.k / run_length);
    Prefetcher<T.prefetch, Packed && tile_rows == rows16::rows> prefetcher(
        rows[0].data + (Packed ? rows[0].first % rows16::rows * bytes : 0),
        most(tile_rows, Packed ? rows16::rows : 0) * bytes);
    Sums sums[T.passes];
    for (int pass = 0; pass < passes; ++pass)
      each_sum([&](int c, int v) KILN_LAMBDA { sums[pass][c][v] = Floats{}; });

    for (i64 block = 0; block < problem.k / Q::weights; ++block) {
      LaneBlock<Q, Pieces> blocks[T.vectors];
      KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) blocks[v].open(rows[v], row_step, block);
      const auto take = [&](int run) KILN_LAMBDA {
        prefetcher.template advance<tile_rows * block_bytes<Q> / block_runs>();
        multiply_run(blocks, run, x, passes, sums);
        x += i64{passes} * T.columns;
      };
      if constexpr (T.unroll) {
        KILN_UNROLLED for (int run = 0; run < block_runs; ++run) take(run);
      } else {
        KILN_ROLLED for (int run = 0; run < block_runs; ++run) take(run);
      }
    }

    for (int pass = 0; pass < passes; ++pass) {
      each_sum([&](int c, int v) KILN_LAMBDA {
        const i64 column = first + i64{pass} * T.columns + c;
        if (column < call.args.m) store_rows(problem, call, rows[v], place(column), sums[pass][c][v]);
      });
    }
  }

  template <class Block>
  static KILN_ON_CPU void multiply_run(const Block (&blocks)[T.vectors], int run, const Run* x, int passes,
                                       Sums* sums) {
    Factors factors;
    KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) {
      KILN_UNROLLED for (int g = 0; g < Product::groups; ++g) factors[v][g] =
          blocks[v].factors(run * Product::groups + g);
    }
    const auto decode = [&](int v, int step)
                            KILN_LAMBDA { return Product::operand(blocks[v], factors[v], run, step); };
    if constexpr (T.passes == 1) {
      multiply_pass(decode, factors, x, sums[0]);
      each_sum([&](int c, int v) KILN_LAMBDA { settle(sums[0][c][v]); });
    } else {
      Operand decoded[T.vectors][Product::steps];
      KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) {
        KILN_UNROLLED for (int step = 0; step < Product::steps; ++step) decoded[v][step] = decode(v, step);
      }
      KILN_ROLLED for (int pass = 0; pass < passes; ++pass) {
        multiply_pass([&](int v, int step) KILN_LAMBDA { return decoded[v][step]; }, factors,
                      x + i64{pass} * T.columns, sums[pass]);
      }
    }
  }

  template <class Weights>
  static KILN_ON_CPU void multiply_pass(Weights weights, const Factors& factors, const Run* x, Sums& sums) {
    typename Product::Sum partial[T.columns][T.vectors] = {};
    KILN_UNROLLED for (int step = 0; step < Product::steps; ++step) {
      Operand w[T.vectors];
      KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) w[v] = weights(v, step);
      each_sum([&](int c, int v)
                   KILN_LAMBDA { partial[c][v].add(sums[c][v], w[v], factors[v], x[c], step); });
    }
  }

  template <class Visit>
  static KILN_ON_CPU void each_sum(Visit visit) {
    KILN_UNROLLED for (int c = 0; c < T.columns; ++c) {
      KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) visit(c, v);
    }
  }
};

template <class Q, TileTuning T, class Shape>
using Int8TileCode = TileCode<Q, T, Shape, Int8Product<Q>>;

template <class Q, TileTuning T, class Shape>
using FloatTileCode = TileCode<Q, T, Shape, FloatProduct<Q>>;

}  // namespace KILN_ISA
}  // namespace kiln::cpu
