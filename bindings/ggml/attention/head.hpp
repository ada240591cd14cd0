// What both attention kernels read and write: one KV head of one slice of a node, with the query heads that
// share it. A query is a token and one of those heads, numbered token by token. Logits are in base 2.
#pragma once

#include <ggml.h>

#include <cmath>
#include <cstring>

#include "kernel_templates/common/attention.hpp"
#include "kernel_templates/cpu/attention/math.hpp"
#include "kernel_templates/cpu/dense/tile.hpp"

namespace kiln::ggml {

using cpu::Floats;
using cpu::lanes;

inline constexpr i64 block_keys = 64;  // that are converted to F32 together

struct Sizes {
  i64 key_size;
  i64 value_size;
  i64 tokens;   // of a slice
  i64 columns;  // of the mask: the keys that a token may see
  i64 kv_heads;
  i64 group;
  i64 slices;

  explicit Sizes(const ggml_tensor& node)
      : key_size(node.src[1]->ne[0]),
        value_size(node.src[2]->ne[0]),
        tokens(node.src[0]->ne[1]),
        columns(node.src[5] != nullptr ? node.src[5]->ne[0] : node.src[1]->ne[1]),
        kv_heads(node.src[1]->ne[2]),
        group(node.src[0]->ne[2] / kv_heads),
        slices(node.src[0]->ne[3]) {}
};

class Head : public Sizes {
 public:
  // `index` counts through the slices' KV heads.
  Head(const ggml_tensor& node, i64 index)
      : Sizes(node), node_(node), slice_(index / kv_heads), head_(index % kv_heads) {
    std::memcpy(&factor_, node.op_params, sizeof factor_);
    factor_ *= attention::log2_e;
    const ggml_tensor& k = *node.src[1];
    const ggml_tensor& v = *node.src[2];
    keys_ = at(k, 0, head_, slice_ / (slices / k.ne[3]));
    values_ = at(v, 0, head_, slice_ / (slices / v.ne[3]));
    if (node.src[5] != nullptr) rows_ = reinterpret_cast<const i32*>(at(*node.src[5], slice_, 0, 0));
  }

  // Writes a query, scaled, as F32.
  void load_query(i64 query, float* to) const {
    const u8* from = at(*node_.src[0], query / group, head_ * group + query % group, slice_);
    for (i64 i = 0; i < key_size; i += lanes) cpu::store(to + i, cpu::load<Floats>(from + 4 * i) * factor_);
  }

  [[nodiscard]] const u8* mask_row(i64 token) const {
    const ggml_tensor* mask = node_.src[3];
    return mask != nullptr ? at(*mask, token, 0, slice_ % mask->ne[3]) : nullptr;
  }

  // What a row of the mask adds to the logits of a vector of columns. Past the last, that is minus infinity.
  [[nodiscard]] KILN_ON_CPU Floats biases(const u8* row, i64 column) const {
    if (column + lanes <= columns)
      return row != nullptr ? cpu::load_f16(row + 2 * column) * attention::log2_e : Floats{};
    const i64 count = most<i64>(columns - column, 0);
    const Floats some =
        row != nullptr && count > 0 ? cpu::load_floats(Element::f16, row, column, count) : Floats{};
    return cpu::flash::lane_numbers() < static_cast<i32>(count) ? some * attention::log2_e
                                                                : cpu::splat(-INFINITY);
  }

  // Converts a column's key and value. A column that pads the list of rows is masked, and any row will do for
  // it.
  KILN_ON_CPU void load_column(i64 column, float* key, float* value) const {
    const i64 row = rows_ != nullptr ? most(rows_[column], 0) : column;
    const u8* from = keys_ + row * node_.src[1]->nb[1];
    for (i64 i = 0; i < key_size; i += lanes) cpu::store(key + i, cpu::load_f16(from + 2 * i));
    from = values_ + row * node_.src[2]->nb[1];
    for (i64 i = 0; i < value_size; i += lanes) cpu::store(value + i, cpu::load_f16(from + 2 * i));
  }

  // `sums` are values weighted by 2^(logit - maximum), and `total` is the sum of those weights.
  void store_result(i64 query, const float* sums, float maximum, float total) const {
    const i64 head = head_ * group + query % group;
    if (const ggml_tensor* sinks = node_.src[4])
      total += std::exp2(static_cast<const float*>(sinks->data)[head] * attention::log2_e - maximum);
    const float factor = total == 0 ? 0 : 1 / total;
    u8* to = at(node_, head, query / group, slice_);
    for (i64 i = 0; i < value_size; i += lanes) cpu::store(to + 4 * i, cpu::load<Floats>(sums + i) * factor);
  }

 private:
  static u8* at(const ggml_tensor& tensor, i64 second, i64 third, i64 fourth) {
    return static_cast<u8*>(tensor.data) + second * tensor.nb[1] + third * tensor.nb[2] +
           fourth * tensor.nb[3];
  }

  const ggml_tensor& node_;
  i64 slice_;
  i64 head_;
  float factor_ = 0;
  const u8* keys_;
  const u8* values_;
  const i32* rows_ = nullptr;
};

}  // namespace kiln::ggml
