// Who computes what in a matrix-vector kernel, and how their sums come together.
//
// A team of threads shares `rows` rows of weights and `columns` rows of x, and splits k. It is `lanes` lanes
// of each of `split` warps. Few lanes suit short rows, and let a warp's teams share their loads of x; many
// warps suit few rows. In each step a warp's part of a team takes a chunk of each row: `unroll` slices for
// each lane, and always whole blocks.
#pragma once

#include "kernel_templates/common/matmul.hpp"
#include "kernel_templates/gpu/slicing.cuh"

namespace kiln::gpu {

inline constexpr int max_grid_y = 65535;

struct Tiling {
  int warps;  // of a block
  int lanes;
  int split;
  int rows;
  int columns;
  int unroll;
  int width;    // of a slice, in bytes
  int buffers;  // chunks in shared memory; 0 if weights go straight to registers
  int warp;     // threads in one

  [[nodiscard]] KILN_INLINE constexpr int threads() const { return warps * warp; }
  [[nodiscard]] KILN_INLINE constexpr int block_rows() const { return threads() / (lanes * split) * rows; }
};

template <class Tuning>
KILN_INLINE constexpr Tiling tiling_of(const Tuning& t, int warp = warp_size) {
  Tiling tiling{t.warps, t.lanes, t.split, t.rows, t.columns, t.unroll, t.width, 0, warp};
  if constexpr (requires { t.buffers; }) tiling.buffers = t.buffers;
  return tiling;
}

// About how many registers the weights take that a thread holds at once.
template <class Q>
KILN_INLINE constexpr int held_words(Tiling tiling) {
  int words = tiling.width / 4;
  if constexpr (BlockQuant<Q>) words += (Q::high.bits != 0 && Q::high.run > 1 ? words : 0) + 4;
  return words * tiling.rows * (tiling.buffers == 0 ? tiling.unroll : 1);
}

// See entry.cuh. Left to itself, the compiler saves registers by putting off each load until its use, so that
// a thread waits for memory several times a step. Told that 128 registers are fine, it starts them all
// together.
template <class Q>
KILN_INLINE constexpr int resident_blocks(Tiling tiling) {
  if (tiling.columns > 2 || held_words<Q>(tiling) > 48) return 1;
  return most(512 / tiling.threads(), 1);
}

template <Tiling T>
struct Sums {
  float at[T.columns * T.rows];

  KILN_DEVICE float& operator()(int row, int column) { return at[column * T.rows + row]; }
};

// Which tiles of rows and of columns a block computes.
struct Spot {
  int tile;
  int column_tile;
  int skew = 0;  // how far past a multiple of 16 bytes the weights start, if their rows are no such multiple
};

// The grid's x counts tiles of columns, so that blocks which read the same weights run together; y and z
// count tiles of rows.
KILN_DEVICE Spot own_spot() {
  return {static_cast<int>(block_index().z * grid_size().y + block_index().y),
          static_cast<int>(block_index().x)};
}

// One thread's place.
template <class Q, Tiling T>
struct Seat {
  static constexpr int lanes = T.lanes;
  static constexpr int split = T.split;
  static constexpr int block_rows = T.block_rows();
  static constexpr int parts = slice_sizes<Q>(T.width).per_block;
  static constexpr int block_weights = slice_sizes<Q>(T.width).block_weights;
  static constexpr int block_bytes = slice_sizes<Q>(T.width).block_bytes;
  static constexpr int pass_blocks = lanes / parts;  // what the lanes read at once
  static constexpr int chunk_blocks = pass_blocks * T.unroll;

  KILN_DEVICE Seat(const MatMulProblem& resolved, const MatMulArgs& given, Spot spot = own_spot())
      : problem(resolved),
        args(given),
        thread(thread_index().x),
        tile_row(spot.tile * block_rows),
        first_column(spot.column_tile * T.columns),
        weights_skew(spot.skew) {}

  const MatMulProblem problem;
  const MatMulArgs& args;
  const u32 thread;
  const int tile_row;
  const int first_column;
  const int weights_skew;

  // A folded grid has a few blocks too many.
  [[nodiscard]] KILN_DEVICE bool is_spare() const { return problem.n > max_grid_y && tile_row >= problem.n; }
  [[nodiscard]] KILN_DEVICE int lane() const { return static_cast<int>(thread % lanes); }
  [[nodiscard]] KILN_DEVICE int warp_in_team() const { return static_cast<int>(thread / warp_size % split); }
  [[nodiscard]] KILN_DEVICE int part() const { return static_cast<int>(thread % parts); }
  [[nodiscard]] KILN_DEVICE int block_in_pass() const { return static_cast<int>(thread % lanes / parts); }
  [[nodiscard]] KILN_DEVICE int first_row() const {
    const u32 team = thread / (warp_size * split) * (warp_size / lanes) + thread % warp_size / lanes;
    return tile_row + static_cast<int>(team) * T.rows;
  }

  // Past the edge, the last row or column is computed again and not stored, which keeps branches out of
  // loops.
  [[nodiscard]] KILN_DEVICE i64 row(int index) const {
    const i64 wanted = static_cast<i64>(first_row()) + index;
    return problem.n % block_rows == 0 ? wanted : least(wanted, problem.n - 1);
  }
  [[nodiscard]] KILN_DEVICE i64 column(int index) const {
    return index == 0 ? first_column : least(first_column + index, static_cast<int>(args.m) - 1);
  }

  [[nodiscard]] KILN_DEVICE int blocks() const { return static_cast<int>(problem.k / block_weights); }
  [[nodiscard]] KILN_DEVICE int steps() const {
    return static_cast<int>(ceil_div(blocks(), chunk_blocks * split));
  }
  [[nodiscard]] KILN_DEVICE int chunk_start(int step) const {
    return (step * split + warp_in_team()) * chunk_blocks;
  }
  [[nodiscard]] KILN_DEVICE bool is_even() const { return blocks() % (chunk_blocks * split) == 0; }
  [[nodiscard]] KILN_DEVICE bool has(int block) const { return is_even() || block < blocks(); }

  [[nodiscard]] KILN_DEVICE i64 matrix_bytes() const { return problem.n * row_bytes<Q>(problem.k); }

  [[nodiscard]] KILN_DEVICE Cursor row_start(int index) const {
    const i64 bytes = row_bytes<Q>(problem.k);
    const i64 offset = row(index) * bytes;
    const int skew = bytes % 16 == 0 ? 0 : static_cast<int>((offset + weights_skew) & 15);
    return {static_cast<const u8*>(args.weights) + (offset - skew), skew};
  }

  // Whether 16-byte loads stay inside the matrix and, for a dense type, start where its slices do.
  [[nodiscard]] KILN_DEVICE bool allows_wide_loads() const {
    if constexpr (DenseQuant<Q>) return row_bytes<Q>(problem.k) % 16 == 0;
    return matrix_bytes() % 16 == 0 || (problem.n - tile_row - block_rows) * row_bytes<Q>(problem.k) >= 16;
  }
};

// Adds `Count` values over 2 * Mask lanes. While a lane has several, it gives half of them away at each step,
// which takes about one shuffle for a value and not five. Returns the index of the first that it keeps.
template <int Count, int Mask>
KILN_DEVICE int add_across_lanes(float* values, int lane) {
  if constexpr (Mask == 0) {
    return 0;
  } else if constexpr (Count == 1) {
    values[0] += shuffle_xor(values[0], Mask);
    return add_across_lanes<1, Mask / 2>(values, lane);
  } else {
    constexpr int half = Count / 2;
    const bool upper = (lane & Mask) != 0;
    KILN_UNROLL for (int i = 0; i < half; ++i) {
      const float low = values[i];
      const float high = values[half + i];
      values[i] = (upper ? high : low) + shuffle_xor(upper ? low : high, Mask);
    }
    return (upper ? half : 0) + add_across_lanes<half, Mask / 2>(values, lane);
  }
}

// Adds the team's sums in a fixed order. The thread that ends up with an output in sums.at[i] calls
// deliver(i, column, row). Each call in one kernel needs its own Tag.
template <class Tag = void, class Q, Tiling T, class Deliver>
KILN_DEVICE void add_across_team(const Seat<Q, T>& seat, Sums<T>& sums, Deliver deliver) {
  constexpr int count = T.rows * T.columns;
  constexpr int lanes = T.lanes;
  constexpr int split = T.split;
  constexpr int kept = most(count / lanes, 1);
  const int first = add_across_lanes<count, lanes / 2>(sums.at, seat.lane());
  const bool holds = seat.lane() % most(lanes / count, 1) == 0;
  if constexpr (split > 1) {
    auto& partial = static_shared<float[kept][T.threads()], Tag>();
    KILN_UNROLL for (int i = 0; i < kept; ++i)
      store_shared(&partial[i][seat.thread], sums.at[i]);
    barrier();
    if (seat.warp_in_team() != 0) return;
    KILN_UNROLL for (int i = 0; i < kept; ++i) {
      KILN_UNROLL for (int other = 1; other < split; ++other)
        sums.at[i] += load_shared<float>(&partial[i][seat.thread + other * warp_size]);
    }
  }
  KILN_UNROLL for (int i = 0; i < kept; ++i) {
    const int row = seat.first_row() + (first + i) % T.rows;
    const int column = seat.first_column + (first + i) / T.rows;
    if (holds && row < seat.problem.n && column < seat.args.m) deliver(i, column, row);
  }
}

template <class Q, Tiling T>
KILN_DEVICE void finish(const Seat<Q, T>& seat, Sums<T>& sums) {
  add_across_team(seat, sums, [&](int i, int column, int row) {
    store_product(seat.problem, seat.args, column, row, sums.at[i]);
  });
}

}  // namespace kiln::gpu
