// Runs of F32, F16 or BF16 values, as floats in registers.
#pragma once

#include "kernel_templates/common/element.hpp"
#include "kernel_templates/gpu/fetch.cuh"

namespace kiln::gpu {

template <int Count>
struct Floats {
  float at[Count];
};

KILN_DEVICE float element_in(Element element, const u32* words, int index) {
  if (element == Element::f32) return bits_as<float>(words[index]);
  const u32 pair = words[index / 2];
  if (element == Element::f16) return f16_to_float(static_cast<u16>(pair >> (index % 2 * 16)));
  return bits_as<float>(index % 2 == 0 ? pair << 16 : pair & 0xFFFF0000U);
}

template <int Count, int Bytes, bool Wide>
KILN_DEVICE Floats<Count> load_sized_elements(Element element, const void* data, i64 index) {
  constexpr int unit = Wide ? common_alignment(Count * Bytes) : Bytes;
  const auto words =
      fetch_aligned<Count * Bytes / 4, unit, From::global>(static_cast<const u8*>(data) + index * Bytes);
  Floats<Count> values;
  KILN_UNROLL for (int i = 0; i < Count; ++i)
    values.at[i] = element_in(element, words.at, i);
  return values;
}

// `Count` elements from `index` on. With `Wide`, their address is a multiple of their size, or of 16.
template <int Count, bool Wide>
KILN_DEVICE Floats<Count> load_elements(Element element, const void* data, i64 index) {
  if (element == Element::f32) return load_sized_elements<Count, 4, Wide>(Element::f32, data, index);
  return load_sized_elements<Count, 2, Wide>(element == Element::f16 ? Element::f16 : Element::bf16, data,
                                             index);
}

// One element as it lies, for element_in(), or zero. Nothing waits for the load until that is called.
KILN_DEVICE u32 load_bits(Element element, const u8* address, bool wanted = true) {
  if (!wanted) return 0;
  return element == Element::f32 ? load<u32>(address) : load<u16>(address);
}

// Those bits as F32, or with a size of 2 as they are.
template <int Bytes>
KILN_DEVICE void store_shared_bits([[maybe_unused]] Element element, u8* to, u32 bits) {
  if constexpr (Bytes == 4) {
    store_shared(to, element_in(element, &bits, 0));
  } else {
    store_shared(to, static_cast<u16>(bits));
  }
}

// `Count` elements from `index` on, whose address is a multiple of their size, or of 16.
template <int Count>
KILN_DEVICE void store_elements(Element element, void* data, i64 index, const float* values) {
  constexpr int run = least(Count, 4);
  if (element == Element::f32) {
    KILN_UNROLL for (int first = 0; first < Count; first += run) {
      Words<run> words;
      KILN_UNROLL for (int i = 0; i < run; ++i)
        words.at[i] = bits_as<u32>(values[first + i]);
      store(static_cast<float*>(data) + index + first, words);
    }
    return;
  }
  Words<Count / 2> words = {};
  KILN_UNROLL for (int i = 0; i < Count; ++i) {
    const u32 bits = element == Element::f16 ? float_to_f16(values[i]) : float_to_bf16(values[i]);
    words.at[i / 2] |= bits << (i % 2 * 16);
  }
  store(static_cast<u16*>(data) + index, words);
}

// Whether each of `rows` rows, `stride` elements apart, starts at a multiple of 16 bytes.
KILN_DEVICE bool has_aligned_rows(Element element, const void* data, i64 stride, i64 rows) {
  return (reinterpret_cast<u64>(data) | static_cast<u64>(rows > 1 ? stride * bytes_of(element) : 0)) % 16 ==
         0;
}

}  // namespace kiln::gpu
