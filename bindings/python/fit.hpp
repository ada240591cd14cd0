// Whether a tensor is what an operand must be.
#pragma once

#include <cstdint>
#include <optional>

#include "bindings/common/operation.hpp"
#include "bindings/python/tensor.hpp"

namespace kiln::python {

// Where a tensor that fits lies.
struct Placement {
  std::int64_t row_stride = 0;  // 0 if the rows follow each other
  std::int64_t bytes = 0;       // 0 if it has gaps
};

// Each check throws invalid_input, with what was expected and what was found.
struct Fit {
  const bindings::Operation& operation;
  const bindings::Operand& operand;
  const Tensor& tensor;

  // Device, type, alignment, and whether it can be written.
  void check_kind(DlDevice device) const;
  // The launch's extent, if the tensor's shape tells it.
  [[nodiscard]] std::optional<std::int64_t> extent() const;
  // Axes of size 1 do not count. The inner axes, and the outer ones, may each be given as one; and a single
  // outer axis as several.
  [[nodiscard]] Placement place(std::int64_t extent) const;
  // For a KV cache. It sets the strides in the call.
  [[nodiscard]] Placement place_cache(std::int64_t least_pages, bindings::AnyCall& call) const;
};

}  // namespace kiln::python
