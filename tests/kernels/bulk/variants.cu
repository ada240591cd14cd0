// nvcc must be able to build a GPU variant of each operation.
#include "kiln/launch.hpp"
#include "kiln/operations/elementwise.hpp"
#include "kiln/operations/layernorm.hpp"
#include "kiln/operations/reduction.hpp"
#include "kiln/operations/softmax.hpp"
#include "kiln/operations/transpose.hpp"
#include "tests/kernels/bulk/own_functions.hpp"

namespace kiln::test {

void launch_each_bulk() {  // NOLINT(misc-use-internal-linkage): nvcc must not drop it
  launch<Variant<gpu::SoftmaxSplit, F32, gpu::RowsTuning{.held = 1}>>({}, {});
  launch<Variant<gpu::LayerNormBatched, F16, gpu::BatchedRowsTuning{.held = 1}>>({}, {});
  launch<Variant<gpu::ElementwiseVectorized, WithFunction<F32, mine::Gate>,
                 gpu::FlatTuning{.width = 1, .unroll = 1}>>({}, {});
  launch<Variant<gpu::ReductionColumns, F32, gpu::ColumnsTuning{.width = 1, .unroll = 1}>>({}, {});
  launch<Variant<gpu::TransposeTiled, F16, gpu::TiledTransposeTuning{}>>({}, {});
}

}  // namespace kiln::test
