#include "bindings/ggml/products.hpp"

#include <ggml-backend-impl.h>

#include <algorithm>

#include "bindings/ggml/buffer.hpp"
#include "bindings/ggml/kernels.hpp"
#include "bindings/ggml/report.hpp"

namespace kiln::ggml {
namespace {

constexpr std::size_t word = 4;  // the size of a float, and of an id

// Whether its elements follow each other within a row, and the rows along `axis` do not overlap.
bool has_rows_along(const ggml_tensor& tensor, int axis) {
  return tensor.nb[0] == word &&
         (tensor.ne[axis] == 1 || (tensor.nb[axis] % word == 0 && tensor.nb[axis] >= word * tensor.ne[0]));
}

// Whether the rows along all axes are evenly spaced.
bool is_one_matrix(const ggml_tensor& tensor) {
  return tensor.nb[2] == tensor.nb[1] * tensor.ne[1] && tensor.nb[3] == tensor.nb[2] * tensor.ne[2] &&
         tensor.nb[1] >= word * tensor.ne[0];
}

bool is_expert_product(const ggml_tensor& node, const PackedMatrices& matrices) {
  const ggml_tensor& weights = *node.src[0];
  const ggml_tensor& x = *node.src[1];
  const ggml_tensor& ids = *node.src[2];
  const bool x_fits = x.ne[1] == 1
                          ? has_rows_along(x, 2)
                          : x.ne[1] == ids.ne[0] && has_rows_along(x, 1) && x.nb[2] == x.nb[1] * x.ne[1];
  return x_fits && has_rows_along(ids, 1) && node.src[3] == nullptr && matrices.step[0] == matrices.bytes &&
         ids.ne[0] <= weights.ne[2] && weights.ne[2] <= MatMulIdSignature::max_experts;
}

// A node's rows of x, or its tokens, as `sets` runs of `rows`. A run takes one launch for each most_rows.
struct Work {
  Product product;
  std::int64_t rows;
  std::int64_t sets;
  bool of_a_model;

  explicit Work(const ggml_tensor& node) {
    const ggml_tensor& weights = *node.src[0];
    const ggml_tensor& x = *node.src[1];
    product = {weights.type, weights.ne[1], weights.ne[0]};
    of_a_model = owner_of(weights).buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
    if (node.op == GGML_OP_MUL_MAT_ID) {
      product.experts = weights.ne[2];
      product.used = node.src[2]->ne[0];
      product.x_per_expert = x.ne[1] > 1;
      rows = x.ne[2];
      sets = 1;
    } else {
      const bool joined = weights.ne[2] * weights.ne[3] == 1 && is_one_matrix(x);
      rows = x.ne[1] * (joined ? x.ne[2] * x.ne[3] : 1);
      sets = joined ? 1 : x.ne[2] * x.ne[3];
    }
  }

  [[nodiscard]] const Kernel& kernel(std::int64_t m, int threads) const {
    return kernel_for(product, m, threads, of_a_model);
  }
};

std::byte* bytes_of(const ggml_tensor& tensor) { return static_cast<std::byte*>(tensor.data); }

std::int64_t stride_for(std::int64_t rows, std::size_t bytes) {
  return rows > 1 ? static_cast<std::int64_t>(bytes / word) : 0;
}

MatMulArgs plain_args(const ggml_tensor& node, std::int64_t set, std::int64_t first, std::int64_t m) {
  const ggml_tensor& weights = *node.src[0];
  const ggml_tensor& x = *node.src[1];
  const PackedMatrices matrices = *packed_matrices(weights);
  const std::int64_t third = set % x.ne[2];
  const std::int64_t fourth = set / x.ne[2];
  return {.m = m,
          .weights = bytes_of(owner_of(weights)) + matrices.first +
                     third / (x.ne[2] / weights.ne[2]) * matrices.step[0] +
                     fourth / (x.ne[3] / weights.ne[3]) * matrices.step[1],
          .x = bytes_of(x) + first * x.nb[1] + third * x.nb[2] + fourth * x.nb[3],
          .y = bytes_of(node) + first * node.nb[1] + set * node.nb[2],
          .x_stride = stride_for(m, x.nb[1])};
}

MatMulIdArgs expert_args(const ggml_tensor& node, std::int64_t first, std::int64_t m) {
  const ggml_tensor& x = *node.src[1];
  const ggml_tensor& ids = *node.src[2];
  return {.m = m,
          .weights = bytes_of(owner_of(*node.src[0])) + packed_matrices(*node.src[0])->first,
          .ids = reinterpret_cast<const std::int32_t*>(bytes_of(ids) + first * ids.nb[1]),
          .x = bytes_of(x) + first * x.nb[2],
          .y = bytes_of(node) + first * node.nb[2],
          .x_stride = x.ne[1] > 1 ? stride_for(x.ne[1], x.nb[1]) : stride_for(m, x.nb[2]),
          .ids_stride = stride_for(m, ids.nb[1])};
}

}  // namespace

bool is_product(const ggml_tensor& node) {
  if (node.op != GGML_OP_MUL_MAT && node.op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor& x = *node.src[1];
  const std::optional<PackedMatrices> matrices = packed_matrices(*node.src[0]);
  if (!matrices || x.type != GGML_TYPE_F32 || node.type != GGML_TYPE_F32 || ggml_is_empty(&node) ||
      !ggml_is_contiguous(&node))
    return false;
  if (node.op == GGML_OP_MUL_MAT_ID) return is_expert_product(node, *matrices);
  return has_rows_along(x, 1) && node.src[2] == nullptr;
}

std::size_t product_workspace(const ggml_tensor& node, int threads) {
  const Work work(node);
  const std::size_t last = work.kernel((work.rows - 1) % most_rows + 1, threads).workspace_bytes;
  return work.rows > most_rows ? std::max(last, work.kernel(most_rows, threads).workspace_bytes) : last;
}

void multiply(const ggml_tensor& node, const Team& team) {
  const Work work(node);
  bool is_tuned = true;
  for (std::int64_t set = 0; set < work.sets; ++set) {
    for (std::int64_t first = 0; first < work.rows; first += most_rows) {
      if (set + first > 0) team.wait_for_all();  // the workspace is still in use
      const std::int64_t m = std::min(most_rows, work.rows - first);
      const Kernel& kernel = work.kernel(m, team.threads);
      is_tuned = is_tuned && kernel.is_tuned;
      if (node.op == GGML_OP_MUL_MAT_ID) {
        kernel.launch(expert_args(node, first, m), team);
      } else {
        kernel.launch(plain_args(node, set, first, m), team);
      }
    }
  }
  if (team.thread != 0) return;
  ++counts().products;
  if (!is_tuned) ++counts().untuned;
}

}  // namespace kiln::ggml
