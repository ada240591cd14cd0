#include "bindings/ggml/lookup.hpp"

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "bindings/ggml/buffer.hpp"

namespace kiln::ggml {
namespace {

void* element_of(const ggml_tensor& tensor, std::int64_t first, std::int64_t second, std::int64_t third,
                 int axis) {
  return static_cast<std::byte*>(tensor.data) + first * tensor.nb[axis] + second * tensor.nb[axis + 1] +
         third * tensor.nb[axis + 2];
}

}  // namespace

bool is_lookup(const ggml_tensor& node) {
  return node.op == GGML_OP_GET_ROWS && node.type == GGML_TYPE_F32 && node.src[1]->type == GGML_TYPE_I32 &&
         node.src[2] == nullptr && packed_matrices(*node.src[0]).has_value();
}

void look_up(const ggml_tensor& node, const Team& team) {
  const ggml_tensor& table = *node.src[0];
  const ggml_tensor& ids = *node.src[1];
  const std::int64_t rows = ggml_nelements(&ids);
  std::vector<std::byte> row(ggml_row_size(table.type, table.ne[0]));
  for (std::int64_t i = rows * team.thread / team.threads; i < rows * (team.thread + 1) / team.threads; ++i) {
    const std::int64_t first = i % ids.ne[0];
    const std::int64_t second = i / ids.ne[0] % ids.ne[1];
    const std::int64_t third = i / ids.ne[0] / ids.ne[1];
    const std::int32_t id = *static_cast<const std::int32_t*>(element_of(ids, first, second, third, 0));
    if (id < 0 || id >= table.ne[1]) throw std::out_of_range("there is no row " + std::to_string(id));
    ggml_backend_tensor_get(&table, row.data(), id * table.nb[1] + second * table.nb[2] + third * table.nb[3],
                            row.size());
    ggml_get_type_traits(table.type)
        ->to_float(row.data(), static_cast<float*>(element_of(node, first, second, third, 1)), table.ne[0]);
  }
}

}  // namespace kiln::ggml
