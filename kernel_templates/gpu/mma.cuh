// What tensor-core kernels need beyond port.cuh. A port defines, in kiln::gpu:
//
//   mma_int8(a, b, c)                    c += a (16 x 32) times b (32 x 8), in signed bytes
//   mma_int8_short(a0, a1, b, c)         the same over 16 bytes: a.at[0], a.at[1] and b.at[0]
//   mma_16bit<Element>(a, b, c)          c += a (16 x 16) times b (16 x 8), in F16 or BF16 with F32 sums
//   load_matrices<Transposed>(row)       four 8 x 8 matrices of 16-bit values, from shared memory. Lane
//                                        8 * i + r points to row r of matrix i, and at[i] gets values 2 * t
//                                        and 2 * t + 1 of its row g, or of its column g.
//   pack_f16(low, high)                  two floats as F16 in one word
//   copy_prefix(shared, global, bytes, wanted)   copy_async of 0 to 16 bytes, with zeros after them
//   copy_or_zero(shared, global, inside)         copy_async, or 16 bytes of zeros
//
// A whole warp holds each matrix, and all its lanes must call. With g = lane / 4 and t = lane % 4, and
// counting along k in bytes, whatever the type:
//
//   a.at[i]   row g + 8 * (i % 2),  four bytes from 16 * (i / 2) + 4 * t
//   b.at[i]   column g,             four bytes from 16 * i + 4 * t
//   c.at[i]   row g + 8 * (i / 2),  column 2 * t + i % 2
//
// These are the layouts of mma.sync, as CuTe's mma_traits_sm75.hpp and mma_traits_sm80.hpp give them.
#pragma once

#include "kernel_templates/gpu/elements.cuh"

namespace kiln::gpu {

inline constexpr int mma_rows = 16;
inline constexpr int mma_columns = 8;

template <class T>
struct Fragment {
  T at[4];
};

// Which row and which half of it a lane points to, when load_matrices reads 16 x 16 values.
struct MatrixRow {
  int row;
  int half;
};

// `DownFirst` suits a from rows along k, and b from rows across k. The other order suits the other two.
template <bool DownFirst>
KILN_DEVICE MatrixRow matrix_row() {
  const int lane = static_cast<int>(thread_index().x % warp_size);
  return DownFirst ? MatrixRow{lane % 16, lane / 16} : MatrixRow{lane / 16 * 8 + lane % 8, lane / 8 % 2};
}

// The stand-ins for what a platform lacks. `Lanes::gather<Count>(word, first)` gives that word of `Count`
// lanes.
namespace plain {

template <class Lanes, int Halves, class T, class Add>
KILN_DEVICE void mma(const u32* a, const u32* b, Fragment<T>& c, Add add) {
  const int lane = static_cast<int>(thread_index().x % warp_size);
  KILN_UNROLL for (int half = 0; half < Halves; ++half) {
    const Registers<4> rows[] = {Lanes::template gather<4>(a[2 * half], lane / 4 * 4),
                                 Lanes::template gather<4>(a[2 * half + 1], lane / 4 * 4)};
    const Registers<8> columns = Lanes::template gather<8>(b[half], lane % 4 * 8);
    KILN_UNROLL for (int i = 0; i < 4; ++i) {
      KILN_UNROLL for (int t = 0; t < 4; ++t)
        c.at[i] = add(rows[i / 2].at[t], columns.at[i % 2 * 4 + t], c.at[i]);
    }
  }
}

template <class Lanes, Element Type>
KILN_DEVICE void mma_16bit(Fragment<u32> a, Registers<2> b, Fragment<float>& c) {
  mma<Lanes, 2>(a.at, b.at, c, [](u32 left, u32 right, float sum) {
    sum = multiply_add(element_in(Type, &left, 0), element_in(Type, &right, 0), sum);
    return multiply_add(element_in(Type, &left, 1), element_in(Type, &right, 1), sum);
  });
}

KILN_DEVICE u32 pack_f16(float low, float high) {
  return float_to_f16(low) | static_cast<u32>(float_to_f16(high)) << 16;
}

KILN_DEVICE void copy_or_zero(u8* shared, const u8* global, bool inside) {
  copy_async(shared, global, inside);
  if (!inside) store_shared(shared, Words<4>{});
}

KILN_DEVICE void copy_prefix(u8* shared, const u8* global, int bytes, bool wanted) {
  copy_async(shared, global, wanted && bytes == 16);
  if (!wanted || bytes == 16) return;
  KILN_NO_UNROLL
  for (int i = 0; i < 16; ++i) store_shared(shared + i, i < bytes ? load<u8>(global + i) : u8{0});
}

}  // namespace plain
}  // namespace kiln::gpu

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)
#include "kernel_templates/gpu/port/cuda_mma.cuh"
#elif defined(__HIP__)
#include "kernel_templates/gpu/port/no_mma.cuh"
#else
#include "kernel_templates/gpu/port/emulated_mma.cuh"
#endif
