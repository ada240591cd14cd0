// The memory-bound operations.
#include "jit/operations/registry.hpp"
#include "kiln/operations/elementwise.hpp"
#include "kiln/operations/layernorm.hpp"
#include "kiln/operations/reduction.hpp"
#include "kiln/operations/softmax.hpp"
#include "kiln/operations/transpose.hpp"

namespace kiln::detail {
namespace {

template <class Type>
using ElementwiseByName = Elementwise<Type>;

template <template <class> class Op>
RegisteredOperation register_bulk(const Fields& typical, const Fields& small) {
  return register_operation<Op>({.name = std::string(Op<F32>::name),
                                 .typical_quant = "f32",
                                 .typical_shape = typical,
                                 .small_shape = small},
                                hana::tuple_t<F32, F16>);
}

Fields matrix(std::int64_t m, std::int64_t n) { return {{"m", m}, {"n", n}}; }

}  // namespace

RegisteredOperation registered_softmax() {
  return register_bulk<Softmax>(matrix(128, 4096), matrix(7, 1000));
}
RegisteredOperation registered_layernorm() {
  return register_bulk<LayerNorm>(matrix(128, 4096), matrix(7, 1000));
}
RegisteredOperation registered_elementwise() {
  return register_bulk<ElementwiseByName>(matrix(128, 4096), matrix(7, 1001));
}
RegisteredOperation registered_reduction() {
  return register_bulk<Reduction>(matrix(128, 4096), matrix(7, 1000));
}
RegisteredOperation registered_transpose() {
  return register_bulk<Transpose>(matrix(1024, 1024), matrix(67, 100));
}

}  // namespace kiln::detail
