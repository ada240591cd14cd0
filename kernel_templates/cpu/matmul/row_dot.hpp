// Matmul for dense weights in place, as dot products with the lanes along k.
//
// A thread takes `rows` weight rows and `columns` rows of x at a time, so each load feeds several
// multiply-adds. Stage 0 copies x to aligned F32 rows padded with zeros, which leaves only the weights with a
// tail.
#pragma once

#include "kernel_templates/common/quant/policy.hpp"
#include "kernel_templates/cpu/matmul/frame.hpp"
#include "kernel_templates/cpu/prefetch.hpp"

namespace kiln::cpu {

struct RowDotTuning {
  int rows = 4;
  int columns = 1;
  int prefetch = 0;  // bytes; see Prefetcher
  int chunks = 0;    // see share()
};

inline namespace KILN_ISA {

template <class Q, RowDotTuning T, class Shape>
struct RowDotCode : Frame<RowDotCode<Q, T, Shape>, Shape, T.chunks> {
  using Call = MatMulCall;

  // The vectors of `columns` rows are interleaved, so that stage 1 reads one stream. Missing rows are zeros.
  template <class RowOf>
  static KILN_ON_CPU void prepare(const MatMulProblem& problem, const Call& call, int thread, int threads,
                                  RowOf row_of) {
    const i64 vectors = ceil_div(problem.k, lanes);
    const Items mine = even_share(vectors, thread, threads);
    for (i64 column = 0; column < round_up(call.args.m, T.columns); ++column) {
      Floats* to =
          scratch_of<Floats>(call.workspace) + (column - column % T.columns) * vectors + column % T.columns;
      const auto row = row_of(least(column, call.args.m - 1));
      for (i64 i = mine.begin; i < mine.end; ++i) {
        Floats values = {};
        if (column < call.args.m)
          values = i < problem.k / lanes ? row.at(i * lanes) : row.at(i * lanes, problem.k % lanes);
        to[i * T.columns] = values;
      }
    }
  }

  static KILN_ON_CPU i64 prepared_bytes(const MatMulProblem& problem, i64 m) {
    return round_up(m, T.columns) * round_up(problem.k, lanes) * 4;
  }

  static KILN_ON_CPU Patches patches(const MatMulProblem& problem, i64 m) {
    return {problem.n, m, T.rows, band(problem), ceil_div(problem.n, T.rows)};
  }

  template <class Place>
  static KILN_ON_CPU void multiply(const MatMulProblem& problem, const Call& call, Patch patch, Place place) {
    const i64 end = least(call.args.m, patch.column + band(problem));
    for (i64 column = patch.column; column < end; column += T.columns)
      multiply_tile(problem, call, patch.tile * T.rows, column, place);
  }

 private:
  static constexpr i64 band_bytes = 384 * 1024;
  // A small tile has too few sums to hide a multiply-add's latency, so successive vectors get sums of their
  // own.
  static constexpr int chains = T.rows * T.columns <= 2 ? 4 / (T.rows * T.columns) : 1;
  static constexpr int step_vectors = most(chains, 64 / (lanes * block_bytes<Q>));

  // As many rows of x as stay in the second-level cache meet all the weights before the next do.
  static KILN_ON_CPU i64 band(const MatMulProblem& problem) {
    return round_up(most<i64>(1, band_bytes / (4 * problem.k)), T.columns);
  }

  template <class Place>
  static KILN_ON_CPU void multiply_tile(const MatMulProblem& problem, const Call& call, i64 row, i64 column,
                                        Place place) {
    const i64 bytes = row_bytes<Q>(problem.k);
    const Floats* x = scratch_of<Floats>(call.workspace) + column * ceil_div(problem.k, lanes);
    const u8* weights[T.rows];
    KILN_UNROLLED for (int r = 0; r < T.rows; ++r) {
      weights[r] = static_cast<const u8*>(call.args.weights) +
                   (problem.n % T.rows == 0 ? row + r : least(row + r, problem.n - 1)) * bytes;
    }
    Floats sums[chains][T.rows][T.columns] = {};
    const auto take = [&](i64 i, int chain, bool is_tail) KILN_LAMBDA {
      Floats w[T.rows];
      KILN_UNROLLED for (int r = 0; r < T.rows; ++r) {
        w[r] = is_tail ? load_floats(Q::element, weights[r], i * lanes, problem.k % lanes)
                       : load_floats(Q::element, weights[r], i * lanes);
      }
      KILN_UNROLLED for (int c = 0; c < T.columns; ++c) {
        KILN_UNROLLED for (int r = 0; r < T.rows; ++r) sums[chain][r][c] =
            fma(w[r], x[i * T.columns + c], sums[chain][r][c]);
      }
    };

    Prefetcher<T.prefetch, T.rows == 1> prefetcher(weights[0], T.rows * bytes);
    const i64 whole = problem.k / lanes;
    i64 i = 0;
    for (; i + step_vectors <= whole; i += step_vectors) {
      prefetcher.template advance<step_vectors * lanes * block_bytes<Q> * T.rows>();
      KILN_UNROLLED for (int j = 0; j < step_vectors; ++j) take(i + j, j % chains, false);
    }
    for (; i < whole; ++i) take(i, 0, false);
    if (problem.k % lanes != 0) take(whole, 0, true);

    KILN_UNROLLED for (int c = 0; c < T.columns; ++c) {
      KILN_UNROLLED for (int r = 0; r < T.rows; ++r) {
        KILN_UNROLLED for (int chain = 1; chain < chains; ++chain) sums[0][r][c] += sums[chain][r][c];
        if (column + c < call.args.m && row + r < problem.n)
          store_product(problem, call.args, place(column + c), row + r, sum_of(sums[0][r][c]));
      }
    }
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
