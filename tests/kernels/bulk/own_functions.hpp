// Elementwise functions as a user writes them.
#pragma once

#include "kernel_templates/common/math.hpp"

namespace mine {

// On whole vectors.
struct Gate {
  static constexpr const char* header = "tests/kernels/bulk/own_functions.hpp";

  template <class V>
  static KILN_INLINE V apply(V a, V b) {
    return b / (1.0F + kiln::math::exp(-a));
  }
};

// On one float at a time.
struct LeakyRelu {
  static constexpr const char* header = "tests/kernels/bulk/own_functions.hpp";

  static KILN_INLINE float apply(float x) { return x < 0 ? x / 8 : x; }
};

}  // namespace mine
