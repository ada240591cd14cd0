// Tensor cores on the emulator. Include mma.cuh, which describes them.
#pragma once

namespace kiln::gpu {
namespace emulated {

struct Lanes {
  template <int Count>
  static Registers<Count> gather(u32 word, int first) {
    Registers<Count> words;
    __builtin_memcpy(words.at, machine->exchange(*machine, word, __LINE__) + first, sizeof words);
    return words;
  }
};

}  // namespace emulated

inline void mma_int8(Fragment<u32> a, Registers<2> b, Fragment<int>& c) {
  plain::mma<emulated::Lanes, 2>(a.at, b.at, c, dot4);
}

inline void mma_int8_short(u32 a0, u32 a1, u32 b, Fragment<int>& c) {
  const u32 a[] = {a0, a1};
  plain::mma<emulated::Lanes, 1>(a, &b, c, dot4);
}

template <Element Type>
inline void mma_16bit(Fragment<u32> a, Registers<2> b, Fragment<float>& c) {
  plain::mma_16bit<emulated::Lanes, Type>(a, b, c);
}

template <bool Transposed>
KILN_DEVICE Fragment<u32> load_matrices(const u8* row) {
  const auto own = load_shared<Words<4>>(row);
  const int g = emulated::machine->lane / 4;
  const int t = emulated::machine->lane % 4;
  Fragment<u32> matrices = {};
  for (int word = 0; word < 4; ++word) {
    const Registers<warp_size> rows = emulated::Lanes::gather<warp_size>(own.at[word], 0);
    if (word != (Transposed ? g / 2 : t)) continue;
    const auto value = [&](int lane) { return rows.at[lane] >> (g % 2 * 16) & 0xFFFFU; };
    for (int i = 0; i < 4; ++i)
      matrices.at[i] =
          Transposed ? value(8 * i + 2 * t) | value(8 * i + 2 * t + 1) << 16 : rows.at[8 * i + g];
  }
  return matrices;
}

using plain::copy_or_zero;
using plain::copy_prefix;
using plain::pack_f16;

}  // namespace kiln::gpu
