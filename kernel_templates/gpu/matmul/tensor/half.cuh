// F16 or BF16 weights on tensor cores: a Math for frame.cuh.
//
// F16 has too little range for x, so each row of x is scaled by a power of two. BF16 has too few bits, so x
// is the sum of two values, and each fragment of weights multiplies both.
#pragma once

#include "kernel_templates/common/quant/policy.hpp"
#include "kernel_templates/gpu/matmul/tensor/frame.cuh"

namespace kiln::gpu {

template <class Q>
class HalfMath {
  static constexpr bool is_f16 = Q::element == Element::f16;
  static constexpr int weights = 64;
  static constexpr int term_bytes = 2 * weights * mma_columns;
  static constexpr int terms = is_f16 ? 1 : 2;

 public:
  static constexpr bool scales_columns = is_f16;
  static constexpr int prepare_threads = 256;

  static KILN_INLINE constexpr Unit unit() { return {weights, 2 * weights, 2, terms * term_bytes}; }

  // The grid's x is the column, and one block takes all of it.
  static KILN_INLINE constexpr i64 prepare_blocks(i64 /*k*/) { return 1; }

  template <int Columns>
  static KILN_DEVICE void prepare(const MatMulProblem& problem, const MatMulArgs& args,
                                  const Workspace& workspace) {
    const u32 column = block_index().x;
    const Quads x(problem, args);
    float factor = 1;
    if constexpr (is_f16) {
      const F16Scaling scaling =
          problem.x_type == Element::f16 ? F16Scaling{} : f16_scaling(largest(x, problem.k));
      factor = scaling.factor;
      const i64 offset = TensorScratch(unit(), args.m, problem.n, problem.k).scales + i64{4} * column;
      if (thread_index().x == 0) store(static_cast<u8*>(workspace.data) + offset, scaling.inverse);
    }
    for (u32 i = 4 * thread_index().x; i < round_up(problem.k, weights); i += 4 * prepare_threads) {
      const Floats<4> values = x.at(static_cast<int>(column), static_cast<int>(i));
      u8* to = x_unit<Columns>(workspace, unit(), problem.k, column, i / weights);
      KILN_UNROLL for (int j = 0; j < 4; j += 2)
        store_pair(to + x_word_offset(column, (i + j) % weights / 2), values.at[j] * factor,
                   values.at[j + 1] * factor);
    }
  }

  template <int Rows, int Columns>
  static KILN_DEVICE void add(const MatMulProblem& problem, const Cursor* rows, const u8* x,
                              Fragment<float> (&sums)[Rows][Columns]) {
    const u32 lane = thread_index().x % warp_size;
    KILN_UNROLL for (int chunk = 0; chunk < 2; ++chunk) {
      Fragment<u32> fragments[Rows][2];
      KILN_UNROLL for (int i = 0; i < 8 * Rows; ++i) {
        fragments[i / 8][i / 4 % 2].at[i % 4] =
            staged_word<2>(rows[i / 8 * 2 + i % 2], 64 * chunk + i / 2 % 4 * 16, lane % 4 * 4);
      }
      KILN_UNROLL for (int i = 0; i < terms * Columns; ++i) {
        if (i >= Columns && problem.x_type == Element::bf16) continue;  // the second term is zero
        const int offset = (i % Columns * terms + i / Columns) * term_bytes + chunk * x_chunk_bytes;
        const auto values = load_shared<Words<4>>(x + lane * 16 + offset);
        KILN_UNROLL for (int j = 0; j < 2 * Rows; ++j) {
          const int half = j / Rows;
          mma_16bit<Q::element>(fragments[j % Rows][half], {{values.at[2 * half], values.at[2 * half + 1]}},
                                sums[j % Rows][i % Columns]);
        }
      }
    }
  }

 private:
  // The bits of the largest magnitude in this block's column.
  static KILN_DEVICE u32 largest(const Quads& x, i64 k) {
    constexpr int warps = prepare_threads / warp_size;
    u32 bits = 0;
    for (u32 i = 4 * thread_index().x; i < k; i += 4 * prepare_threads)
      bits = most(bits, largest_magnitude(x.at(static_cast<int>(block_index().x), static_cast<int>(i))));
    KILN_UNROLL for (int mask = 1; mask < warp_size; mask *= 2)
      bits = most(bits, shuffle_xor(bits, mask));
    auto& of_warps = static_shared<u32[warps]>();
    if (thread_index().x % warp_size == 0) store_shared(&of_warps[thread_index().x / warp_size], bits);
    barrier();
    KILN_UNROLL for (const u32& other : of_warps)
      bits = most(bits, load_shared<u32>(&other));
    return bits;
  }

  static KILN_DEVICE void store_pair(u8* to, float first, float second) {
    KILN_UNROLL for (int term = 0; term < terms; ++term) {
      const u16 low = is_f16 ? float_to_f16(first) : float_to_bf16(first);
      const u16 high = is_f16 ? float_to_f16(second) : float_to_bf16(second);
      store(to + term * term_bytes, low | static_cast<u32>(high) << 16);
      first -= bf16_to_float(low);
      second -= bf16_to_float(high);
    }
  }
};

template <class Quant, TensorTuning T, class Shape>
using TensorCoreF16Code = TensorCode<Quant, HalfMath<Quant>, T, Shape>;

}  // namespace kiln::gpu
