// nvcc must be able to read the main header, and to build a GPU variant of each operation.
#include "kiln/kiln.hpp"

namespace kiln::test {

constexpr QkvProblem mixed{.n = 256, .kv = 64, .k = 512, .v_type = WeightType::q8_0};
constexpr MatMulProblem turned{.n = 64, .k = 64, .x_transposed = true};
constexpr PrefillAttentionProblem heads{.heads = 2, .head_size = 32};

void launch_each() {  // NOLINT(misc-use-internal-linkage): nvcc must not drop it
  launch<Variant<gpu::VectorizedNorm, F32, gpu::VectorizedNormTuning{.held = 1}>>({}, {});
  launch<Variant<FusedRmsNormMatMul<gpu::Dp4a>, Q8_0, gpu::Dp4aTuning{.rows = 1}>>({}, {});
  launch<Variant<FusedQkv<gpu::Dp4a>, Q4_0, gpu::Dp4aTuning{.rows = 1}, Fixed<mixed>>>(mixed, {});
  launch<Variant<UnfusedSwiGlu<gpu::Vectorized>, F16, gpu::VectorizedTuning{.rows = 1}>>({}, {});
  launch<Variant<IndexedMatMulId<gpu::Dp4a>, Q8_0, gpu::Dp4aTuning{.rows = 1}>>({}, {});
  launch<Variant<gpu::SplitTensorGemm, BF16, gpu::gemm::Tuning{1, 1, 16, 16, 16, 2, true, 2}, Fixed<turned>>>(
      turned, {});
  launch<Variant<gpu::GemmConvolution, F32, gpu::gemm::Tuning{1, 1, 16, 32, 8}>>({}, {});
  launch<Variant<gpu::DirectConvolution, F16, gpu::DirectTuning{.filters = 2}>>({}, {});
  launch<Variant<gpu::TensorFlash, F16, gpu::prompt::Tuning{.keys = 16}, Fixed<heads>>>(heads, {});
  Tuner().prepare<MatMul<Q4K>>({});
}

}  // namespace kiln::test
