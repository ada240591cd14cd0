#include "bench/ggml_operations.hpp"

#include <cmath>

namespace kiln::bench {
namespace {

// ggml's one fusion on the CPU. It needs the two nodes side by side, and a norm that is no view and has no
// other use.
ggml_tensor* normalized(ggml_context* context, ggml_tensor* x, ggml_tensor* gain) {
  return ggml_mul(context, ggml_rms_norm(context, x, norm_eps), gain);
}

Tensors projections(ggml_context* context, const Tensors& operands, ggml_tensor* x) {
  Tensors outputs;
  for (std::size_t i = 0; i < 3; ++i) {
    ggml_tensor* y = ggml_mul_mat(context, operands[i], x);
    outputs.push_back(operands.size() > 3 ? ggml_add_inplace(context, y, operands[3 + i]) : y);
  }
  return outputs;
}

// For one sequence. Every token counts, so ggml is spared a mask, unless one follows the cache's two
// operands.
ggml_tensor* attend(ggml_context* context, const Case& work, AttentionGraph graph, const Tensors& cache,
                    ggml_tensor* x) {
  const std::int64_t size = work.size("head_size");
  const std::int64_t kv_heads = work.size("kv_heads");
  const std::int64_t group = graph == AttentionGraph::grouped_products ? work.size("heads") / kv_heads : 1;
  const float scale = 1 / std::sqrt(static_cast<float>(size));
  const auto by_head = [&](ggml_tensor* rows) {
    return ggml_reshape_3d(context, rows, rows->ne[0], rows->ne[1] / kv_heads, kv_heads);
  };
  ggml_tensor* q = ggml_reshape_3d(context, x, size, group, work.size("heads") / group);
  if (graph == AttentionGraph::flash)
    return ggml_flash_attn_ext(context, q, by_head(cache[0]), by_head(cache[1]),
                               cache.size() > 2 ? cache[2] : nullptr, scale, 0, 0);
  ggml_tensor* logits = ggml_mul_mat(context, by_head(cache[0]), q);
  return ggml_mul_mat(context, by_head(cache[1]),
                      ggml_soft_max_ext_inplace(context, logits, nullptr, scale, 0));
}

}  // namespace

Stored arrange(const Stored& operand, const Case& work, const Placement& placement) {
  if (operand.role != Role::keys && operand.role != Role::values) return operand;
  const std::int64_t tokens = operand.n;
  const std::int64_t size = work.size("head_size");
  const bool transposed = operand.role == Role::values && placement.attention != AttentionGraph::flash;
  std::vector<float> given(static_cast<std::size_t>(tokens * operand.k));
  ggml_get_type_traits(type_of(operand.quant))
      ->to_float(operand.rows.data(), given.data(), tokens * operand.k);

  std::vector<float> moved(given.size());
  const float* from = given.data();
  for (std::int64_t token = 0; token < tokens; ++token) {
    for (std::int64_t head = 0; head < operand.k / size; ++head) {
      float* to = moved.data() + head * tokens * size;
      for (std::int64_t i = 0; i < size; ++i)
        to[transposed ? i * tokens + token : token * size + i] = *from++;
    }
  }

  const std::int64_t k = transposed ? tokens : size;
  const Operand shape{operand.role, transposed && placement.f16_values ? "f16" : operand.quant,
                      tokens * operand.k / k, k};
  Bytes rows(ggml_row_size(type_of(shape.quant), tokens * operand.k));
  ggml_quantize_chunk(type_of(shape.quant), moved.data(), rows.data(), 0, shape.n, shape.k, nullptr);
  return {shape, rows};
}

Tensors build_operation(ggml_context* context, const Case& work, const Placement& placement,
                        const Tensors& operands, ggml_tensor* x) {
  if (work.op == Operation::rmsnorm_matmul) x = normalized(context, x, operands[1]);
  if (placement.x_as != GGML_TYPE_F32) x = ggml_cast(context, x, placement.x_as);
  const auto product = [&](std::size_t i) { return ggml_mul_mat(context, operands[i], x); };
  switch (work.op) {
    case Operation::rmsnorm:
      return {normalized(context, x, operands[0])};
    case Operation::qkv:
      return projections(context, operands, x);
    case Operation::swiglu:
      return {ggml_swiglu_split(context, product(0), product(1))};
    case Operation::attention:
      return {attend(context, work, placement.attention, operands, x)};
    case Operation::matmul:
    case Operation::rmsnorm_matmul:
    case Operation::general:
      break;
  }
  return {product(0)};
}

}  // namespace kiln::bench
