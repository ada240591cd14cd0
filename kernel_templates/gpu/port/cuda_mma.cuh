// Tensor cores for NVRTC and nvcc. Include mma.cuh, which describes them.
#pragma once

namespace kiln::gpu {

#define KILN_LOAD_MATRICES(qualifier)                                                          \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" qualifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(m.at[0]), "=r"(m.at[1]), "=r"(m.at[2]), "=r"(m.at[3])                    \
               : "r"(static_cast<u32>(__cvta_generic_to_shared(row)))                          \
               : "memory")

template <bool Transposed>
KILN_DEVICE Fragment<u32> load_matrices(const u8* row) {
  Fragment<u32> m;
  if constexpr (Transposed) {
    KILN_LOAD_MATRICES(".trans");
  } else {
    KILN_LOAD_MATRICES("");
  }
  return m;
}

#undef KILN_LOAD_MATRICES

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800

#define KILN_MMA(shape_and_types, sum)                                            \
  asm volatile("mma.sync.aligned." shape_and_types                                \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : sum(c.at[0]), sum(c.at[1]), sum(c.at[2]), sum(c.at[3])           \
               : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[0]), "r"(b.at[1]))

KILN_DEVICE void mma_int8(Fragment<u32> a, Registers<2> b, Fragment<int>& c) {
  KILN_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r");
}

template <Element Type>
KILN_DEVICE void mma_16bit(Fragment<u32> a, Registers<2> b, Fragment<float>& c) {
  if constexpr (Type == Element::f16) {
    KILN_MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f");
  } else {
    KILN_MMA("m16n8k16.row.col.f32.bf16.bf16.f32", "+f");
  }
}

#undef KILN_MMA

KILN_DEVICE void mma_int8_short(u32 a0, u32 a1, u32 b, Fragment<int>& c) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+r"(c.at[0]), "+r"(c.at[1]), "+r"(c.at[2]), "+r"(c.at[3])
      : "r"(a0), "r"(a1), "r"(b));
}

KILN_DEVICE void copy_prefix(u8* shared, const u8* global, int bytes, bool wanted) {
  const auto to = static_cast<u32>(__cvta_generic_to_shared(shared));
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async.cg.shared.global [%0], [%1], 16, %2; }"
               :
               : "r"(to), "l"(global), "r"(bytes), "r"(static_cast<u32>(wanted))
               : "memory");
}

KILN_DEVICE void copy_or_zero(u8* shared, const u8* global, bool inside) {
  const auto to = static_cast<u32>(__cvta_generic_to_shared(shared));
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }"
               :
               : "r"(to), "l"(global), "r"(static_cast<u32>(inside))
               : "memory");
}

KILN_DEVICE u32 pack_f16(float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

#else

// sm_75 has smaller shapes, whose fragments are parts of the larger ones', and has no BF16.

KILN_DEVICE void mma_int8_short(u32 a0, u32 a1, u32 b, Fragment<int>& c) {
  KILN_UNROLL for (int half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+r"(c.at[2 * half]), "+r"(c.at[2 * half + 1])
                 : "r"(half == 0 ? a0 : a1), "r"(b));
  }
}

KILN_DEVICE void mma_int8(Fragment<u32> a, Registers<2> b, Fragment<int>& c) {
  mma_int8_short(a.at[0], a.at[1], b.at[0], c);
  mma_int8_short(a.at[2], a.at[3], b.at[1], c);
}

struct ShuffledLanes {
  template <int Count>
  static KILN_DEVICE Registers<Count> gather(u32 word, int first) {
    Registers<Count> words;
    KILN_UNROLL for (int i = 0; i < Count; ++i)
      words.at[i] = shuffle(word, first + i);
    return words;
  }
};

template <Element Type>
KILN_DEVICE void mma_16bit(Fragment<u32> a, Registers<2> b, Fragment<float>& c) {
  if constexpr (Type == Element::f16) {
    KILN_UNROLL for (int half = 0; half < 2; ++half) {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, "
          "%3};"
          : "+f"(c.at[0]), "+f"(c.at[1]), "+f"(c.at[2]), "+f"(c.at[3])
          : "r"(a.at[2 * half]), "r"(a.at[2 * half + 1]), "r"(b.at[half]));
    }
  } else {
    plain::mma_16bit<ShuffledLanes, Type>(a, b, c);
  }
}

using plain::copy_or_zero;
using plain::copy_prefix;
using plain::pack_f16;

#endif

}  // namespace kiln::gpu
