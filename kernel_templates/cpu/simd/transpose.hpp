// Transposes a square of `lanes` vectors in registers.
#pragma once

#include "kernel_templates/cpu/simd/simd.hpp"

namespace kiln::cpu {
inline namespace KILN_ISA {

// The same for a square of quads, the vectors' pieces of 16 bytes.
KILN_ON_CPU void exchange_quads([[maybe_unused]] Words (&v)[lanes / 4]) {
#if defined(KILN_SIMD_AVX512)
  const auto even = [](Words a, Words b) KILN_LAMBDA {
    return as<Words>(_mm512_shuffle_i32x4(as<Native>(a), as<Native>(b), 0x88));
  };
  const auto odd = [](Words a, Words b) KILN_LAMBDA {
    return as<Words>(_mm512_shuffle_i32x4(as<Native>(a), as<Native>(b), 0xDD));
  };
  const Words halves[4] = {even(v[0], v[1]), even(v[2], v[3]), odd(v[0], v[1]), odd(v[2], v[3])};
  v[0] = even(halves[0], halves[1]);
  v[1] = even(halves[2], halves[3]);
  v[2] = odd(halves[0], halves[1]);
  v[3] = odd(halves[2], halves[3]);
#elif defined(KILN_SIMD_AVX2)
  const Native low = _mm256_permute2x128_si256(as<Native>(v[0]), as<Native>(v[1]), 0x20);
  v[1] = as<Words>(_mm256_permute2x128_si256(as<Native>(v[0]), as<Native>(v[1]), 0x31));
  v[0] = as<Words>(low);
#endif
}

KILN_ON_CPU void transpose(Floats (&square)[lanes]) {
  Words columns[4][lanes / 4];
  KILN_UNROLLED for (int group = 0; group < lanes / 4; ++group) {
    Words rows[4];
    KILN_UNROLLED for (int i = 0; i < 4; ++i) rows[i] = as<Words>(square[4 * group + i]);
    transpose_quads(rows);
    KILN_UNROLLED for (int i = 0; i < 4; ++i) columns[i][group] = rows[i];
  }
  KILN_UNROLLED for (int i = 0; i < 4; ++i) {
    exchange_quads(columns[i]);
    KILN_UNROLLED for (int quad = 0; quad < lanes / 4; ++quad) square[4 * quad + i] =
        as<Floats>(columns[i][quad]);
  }
}

}  // namespace KILN_ISA
}  // namespace kiln::cpu
