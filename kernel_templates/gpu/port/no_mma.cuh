// For GPUs without NVIDIA's tensor cores. Include mma.cuh, which describes them.
//
// The products are only declared, so that a header which also holds a tensor-core kernel can be read. That
// kernel's policy keeps it off these GPUs, with has_tensor_cores().
#pragma once

namespace kiln::gpu {

#define KILN_NEEDS_TENSOR_CORES __attribute__((device, error("this needs NVIDIA's tensor cores")))

KILN_NEEDS_TENSOR_CORES void mma_int8(Fragment<u32> a, Registers<2> b, Fragment<int>& c);
KILN_NEEDS_TENSOR_CORES void mma_int8_short(u32 a0, u32 a1, u32 b, Fragment<int>& c);

template <Element Type>
KILN_NEEDS_TENSOR_CORES void mma_16bit(Fragment<u32> a, Registers<2> b, Fragment<float>& c);

template <bool Transposed>
KILN_NEEDS_TENSOR_CORES Fragment<u32> load_matrices(const u8* row);

#undef KILN_NEEDS_TENSOR_CORES

using plain::copy_or_zero;
using plain::copy_prefix;
using plain::pack_f16;

}  // namespace kiln::gpu
