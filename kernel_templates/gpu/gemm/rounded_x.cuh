// A copy of x in the weights' 16-bit type, for tensor cores. It lies as x does, with aligned rows.
//
// F16 has too little range, so each row of x is scaled by a power of two. BF16 has too few bits, so x is the
// sum of two terms.
#pragma once

#include "kernel_templates/gpu/gemm/layout.cuh"
#include "kernel_templates/gpu/matmul/edges.cuh"

namespace kiln::gpu::gemm {

// Its place in the workspace.
struct RoundedX {
  static constexpr int block_rows = 8;

  KILN_INLINE constexpr RoundedX(Element type, const MatMulProblem& problem, i64 m)
      : terms(type == Element::bf16 ? 2 : 1),
        stride(round_up(problem.x_transposed ? m : problem.k, 8)),
        matrix(stride * (problem.x_transposed ? problem.k : m)),
        scales(2 * matrix * problem.batch * terms),
        bytes(round_up(scales + 4 * problem.batch * m, 16)) {}

  int terms;
  i64 stride;  // these two in values; a matrix's terms follow each other
  i64 matrix;
  i64 scales;  // these two in bytes
  i64 bytes;
};

// A block takes 8 rows of x, with 32 threads for each. The grid's y and z count matrices.
template <Element Type>
class Rounding {
 public:
  KILN_DEVICE Rounding(const MatMulProblem& problem, const MatMulArgs& args)
      : problem_(problem),
        args_(args),
        matrix_(block_index().z * grid_size().y + block_index().y),
        seat_(problem.x_transposed ? thread_index().x % rows : thread_index().x / team),
        place_(problem.x_transposed ? thread_index().x / rows : thread_index().x % team),
        row_(block_index().x * rows + seat_) {}

  KILN_DEVICE void run(u8* workspace) const {
    if (matrix_ >= problem_.batch) return;
    const RoundedX copy(Type, problem_, args_.m);
    F16Scaling scaling;
    if constexpr (Type == Element::f16) {
      scaling = f16_scaling(largest());
      if (place_ == 0 && row_ < args_.m)
        store(workspace + copy.scales + 4 * (matrix_ * args_.m + row_), scaling.inverse);
    }
    if (!problem_.x_transposed && row_ >= args_.m) return;
    const i64 end = problem_.x_transposed ? problem_.k : copy.stride;
    for (u32 first = place_; first < end; first += 4 * team) {
      const Floats<4> values = read(first);
      KILN_UNROLL for (int i = 0; i < 4; ++i) {
        const i64 k = first + i * team;
        if (k >= end) continue;
        const i64 index = matrix_ * copy.terms * copy.matrix +
                          (problem_.x_transposed ? k * copy.stride + row_ : row_ * copy.stride + k);
        const float value = values.at[i] * scaling.factor;
        store_element(Type, workspace, index, value);
        if constexpr (Type == Element::bf16)
          store_element(Type, workspace, index + copy.matrix, value - bf16_to_float(float_to_bf16(value)));
      }
    }
  }

 private:
  static constexpr int rows = RoundedX::block_rows;
  static constexpr int team = adding_threads / rows;

  [[nodiscard]] KILN_DEVICE Floats<4> read(u32 first) const {
    Floats<4> values;
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      const i64 k = first + i * team;
      const i64 index = x_strides(problem_, args_).at(matrix_, row_, k);
      values.at[i] = row_ < args_.m && k < problem_.k ? load_element(problem_.x_type, args_.x, index) : 0.0F;
    }
    return values;
  }

  [[nodiscard]] KILN_DEVICE u32 largest() const {
    u32 bits = 0;
    for (u32 first = place_; first < problem_.k; first += 4 * team)
      bits = most(bits, largest_magnitude(read(first)));
    auto& found = static_shared<u32[rows][team + 1]>();
    store_shared(&found[seat_][place_], bits);
    barrier();
    KILN_UNROLL for (int i = 0; i < team; ++i)
      bits = most(bits, load_shared<u32>(&found[seat_][i]));
    return bits;
  }

  const MatMulProblem problem_;
  const MatMulArgs& args_;
  const i64 matrix_;
  const u32 seat_;
  const u32 place_;
  const i64 row_;
};

}  // namespace kiln::gpu::gemm
