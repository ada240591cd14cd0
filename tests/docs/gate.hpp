// The elementwise function of docs/tensor-operations.md.
#pragma once
#include "kernel_templates/common/math.hpp"

struct Gate {
  static constexpr const char* header = "gate.hpp";

  template <class V>
  static KILN_INLINE V apply(V a, V b) {
    return b / (1.0F + kiln::math::exp(-a));
  }
};
