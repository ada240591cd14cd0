// The built-in CPU kernels for matmul, in order of preference.
#pragma once

#include "kiln/kernels/matmul/dense.hpp"
#include "kiln/kernels/matmul/gemm.hpp"
#include "kiln/kernels/matmul/tile.hpp"

namespace kiln::cpu {

using MatMulKernels = Kernels<Int8Tile, FloatTile, DirectGemm, PackedGemm, RowDot, Outer>;

}  // namespace kiln::cpu
