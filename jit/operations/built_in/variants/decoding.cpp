// The operations of a decoder layer that are not products.
#include "jit/operations/built_in/variants/entry.hpp"
#include "kernel_templates/common/weight_type.hpp"
#include "kiln/kernels/attention/cpu_kernels.hpp"
#include "kiln/kernels/rmsnorm/cpu_kernels.hpp"
#include "kiln/kernels/rope_append/cpu_kernels.hpp"

namespace kiln::detail {
inline namespace KILN_ISA {
namespace {

template <class Cache>
consteval auto on_cache() {
  return std::array{entry<cpu::Incremental, Cache, cpu::IncrementalTuning{.parts = 8}>(),
                    entry<cpu::Rope, Cache, cpu::RopeTuning{}>()};
}

constexpr auto decoding = joined(std::array{entry<cpu::RowNorm, F32, cpu::RmsNormTuning{}>()},
                                 on_cache<F16>(), on_cache<BF16>(), on_cache<Q8_0>());

}  // namespace

constinit const BuiltInList built_in_decoding = decoding;

}  // namespace KILN_ISA
}  // namespace kiln::detail
