// The compute-bound operations beside matmul.
#include "jit/operations/registry.hpp"
#include "kiln/operations/convolution.hpp"
#include "kiln/operations/prefill_attention.hpp"

namespace kiln::detail {

RegisteredOperation registered_convolution() {
  const auto shape = [](std::int64_t batch, std::int64_t channels, std::int64_t height, std::int64_t width,
                        std::int64_t filters) -> Fields {
    return {{"batch", batch},     {"channels", channels}, {"height", height},  {"width", width},
            {"filters", filters}, {"filter_height", 3},   {"filter_width", 3}, {"padding", 1}};
  };
  return register_operation<Convolution>({.name = "convolution",
                                          .typical_quant = "f32",
                                          .typical_shape = shape(1, 128, 28, 28, 128),
                                          .small_shape = shape(2, 19, 11, 13, 37)},
                                         hana::tuple_t<F32, F16>);
}

RegisteredOperation registered_prefill_attention() {
  return register_operation<PrefillAttention>(
      {.name = "prefill_attention",
       .typical_quant = "f32",
       .typical_shape = {{"tokens", 512}, {"heads", 12}, {"head_size", 64}},
       .small_shape = {{"tokens", 101}, {"heads", 3}, {"head_size", 40}}},
      hana::tuple_t<F32, F16>);
}

}  // namespace kiln::detail
