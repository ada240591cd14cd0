// The frame of the dense products. A block walks along k with a few steps of both operands on their way to
// shared memory, and one barrier in each step. Its outputs leave through shared memory, so that a warp stores
// whole stretches of rows. layout.cuh has the words.
//
// A Math keeps one thread's sums, and has:
//
//     value_bytes, Tile<AlongK, Lines>              how its tiles lie (see loader.cuh)
//     turn_depth, Operands                          what one turn of a step multiplies
//     read<TileA, TileB>(a, row, b, column, turn)   those of the warp whose lines start there
//     add(operands)
//     write_slice(slice, to, pitch)                 16 rows of the warp's sums, as F32
#pragma once

#include "kernel_templates/gpu/gemm/layout.cuh"
#include "kernel_templates/gpu/gemm/loader.cuh"
#include "kernel_templates/gpu/gemm/results.cuh"
#include "kernel_templates/gpu/matmul/edges.cuh"

namespace kiln::gpu::gemm {

// One thread's part in a block's tile. The grid's x counts tiles, and its y and z matrices and parts.
template <class Math, Tuning T>
class TileProduct {
 public:
  KILN_DEVICE explicit TileProduct(Sizes sizes) : sizes_(sizes), parts_(sizes.parts(T.parts)) {
    const u32 fold = block_index().z * grid_size().y + block_index().y;
    matrix_ = fold / parts_;
    part_ = fold % parts_;
    // Tiles go down a band before they go across, so that blocks which run together share both operands.
    constexpr u32 band = 8;
    const auto across = static_cast<u32>(ceil_div(sizes.columns, block_columns));
    const u32 top = block_index().x / across / band * band;
    const u32 height = least(band, static_cast<u32>(ceil_div(sizes.rows, block_rows)) - top);
    const u32 in_band = block_index().x - top * across;
    first_row_ = i64{top + in_band % height} * block_rows;
    first_column_ = i64{in_band / height} * block_columns;
  }

  [[nodiscard]] KILN_DEVICE i64 matrix() const { return matrix_; }
  [[nodiscard]] KILN_DEVICE i64 part() const { return part_; }

  template <class A, class B>
  KILN_DEVICE void add(const A& a, const B& b) {
    const auto steps = static_cast<u32>(ceil_div(sizes_.k, T.depth));
    const u32 first = part_ * steps / parts_;
    const u32 end = (part_ + 1) * steps / parts_;
    if (LoaderA<A>::is_ready(a) && LoaderB<B>::is_ready(b)) {
      add_in_flight(a, b, first, end);
    } else {
      add_in_turn(a, b, first, end);
    }
  }

  KILN_DEVICE void store(const Results& results) const {
    constexpr int quads = T.columns / 4;
    const u32 lane = thread_index().x % warp_size;
    u8* const slice = dynamic_shared() + thread_index().x / warp_size * slice_rows * slice_pitch;
    const QuadWriter writer(results, first_column_ + warp_column() + lane % quads * 4);
    KILN_UNROLL for (int i = 0; i < T.rows / slice_rows; ++i) {
      math_.write_slice(i, slice, slice_pitch);
      warp_barrier();
      const i64 first = first_row_ + warp_row() + i * slice_rows;
      const auto count = static_cast<int>(least<i64>(most<i64>(sizes_.rows - first, 0), slice_rows));
      KILN_NO_UNROLL for (int row = static_cast<int>(lane / quads); row < count; row += warp_size / quads)
          writer.write(first + row, load_quad(slice + row * slice_pitch + lane % quads * 16));
      warp_barrier();
    }
  }

 private:
  static constexpr Layout layout{T, Math::value_bytes};
  static constexpr int threads = layout.threads;
  static constexpr int block_rows = layout.block_rows;
  static constexpr int block_columns = layout.block_columns;
  static constexpr int buffer_bytes = layout.buffer_bytes;
  static constexpr int a_bytes = layout.block_rows * layout.line_bytes;
  static constexpr int slice_pitch = layout.slice_pitch;
  static constexpr int turns = T.depth / Math::turn_depth;

  template <class A>
  using TileA = typename Math::template Tile<A::along_k, block_rows>;
  template <class B>
  using TileB = typename Math::template Tile<B::along_k, block_columns>;
  template <class A>
  using LoaderA = Loader<A, TileA<A>, threads>;
  template <class B>
  using LoaderB = Loader<B, TileB<B>, threads>;

  static KILN_DEVICE u32 warp_row() { return thread_index().x / warp_size % T.row_warps * T.rows; }
  static KILN_DEVICE u32 warp_column() { return thread_index().x / warp_size / T.row_warps * T.columns; }

  template <class A, class B>
  static KILN_DEVICE typename Math::Operands read(u32 buffer, int turn) {
    const u8* tiles = dynamic_shared() + buffer;
    return Math::template read<TileA<A>, TileB<B>>(tiles, warp_row(), tiles + a_bytes, warp_column(), turn);
  }

  template <class A, class B>
  KILN_DEVICE void add_in_flight(const A& a, const B& b, u32 first, u32 end) {
    LoaderA<A> from_a(a, first_row_, sizes_.k);
    LoaderB<B> from_b(b, first_column_, sizes_.k);
    const auto start = [&](u32 buffer, u32 step) {
      if (step < end) {
        from_a.start(dynamic_shared() + buffer, step);
        from_b.start(dynamic_shared() + buffer + a_bytes, step);
      }
      commit_copies();
    };
    // Past the last step this repeats old values, in a buffer that is free.
    const auto finish = [&](u32 buffer) {
      from_a.finish(dynamic_shared() + buffer);
      from_b.finish(dynamic_shared() + buffer + a_bytes);
    };
    KILN_NO_UNROLL for (u32 i = 0; i < T.buffers - 1; ++i) {
      start(i * buffer_bytes, first + i);
      finish(i * buffer_bytes);
    }
    await_copies<T.buffers - 2>();
    barrier();

    u32 filling = (T.buffers - 1) * buffer_bytes;
    u32 reading = 0;
    // One barrier both publishes the next step's buffer and frees this one's.
    const auto advance = [&] {
      finish(filling);
      await_copies<T.buffers - 2>();
      barrier();
      filling = reading;
      reading = reading == (T.buffers - 1) * buffer_bytes ? 0 : reading + buffer_bytes;
    };
    typename Math::Operands next = {};
    if constexpr (T.ahead) next = read<A, B>(reading, 0);
    KILN_NO_UNROLL for (u32 step = first; step < end; ++step) {
      start(filling, step + T.buffers - 1);
      KILN_UNROLL for (int turn = 0; turn < turns; ++turn) {
        const typename Math::Operands operands = T.ahead ? next : read<A, B>(reading, turn);
        if (T.ahead && turn + 1 == turns) advance();
        if constexpr (T.ahead) next = read<A, B>(reading, (turn + 1) % turns);
        math_.add(operands);
      }
      if constexpr (!T.ahead) advance();
    }
    if constexpr (T.ahead) barrier();
  }

  // The same sums, in the same order, for operands that are misaligned.
  template <class A, class B>
  KILN_DEVICE void add_in_turn(const A& a, const B& b, u32 first, u32 end) {
    KILN_NO_UNROLL for (u32 step = first; step < end; ++step) {
      LoaderA<A>::fill(a, first_row_, sizes_.k, dynamic_shared(), step);
      LoaderB<B>::fill(b, first_column_, sizes_.k, dynamic_shared() + a_bytes, step);
      barrier();
      KILN_NO_UNROLL for (int turn = 0; turn < turns; ++turn) math_.add(read<A, B>(0, turn));
      barrier();
    }
  }

  const Sizes sizes_;
  const u32 parts_;
  u32 matrix_;
  u32 part_;
  i64 first_row_;
  i64 first_column_;
  Math math_;
};

}  // namespace kiln::gpu::gemm
