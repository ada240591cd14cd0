// Reads bytes at any address into registers, with aligned loads only.
#pragma once

#include "kernel_templates/gpu/port.cuh"

namespace kiln::gpu {

// The largest power of two, up to 16, that divides all of these.
template <class... Numbers>
KILN_INLINE constexpr int common_alignment(Numbers... numbers) {
  const int bits = (16 | ... | numbers);
  return bits & -bits;
}

// Where bytes are, and how far past them a load may go.
enum class From {
  global,        // up to the next multiple of 16
  global_once,   // likewise, and no other load wants these bytes' neighbours
  global_exact,  // not at all
  shared,        // 4 bytes
};

// An address whose low bits cost no 64-bit arithmetic: `base` is a multiple of 16.
struct Cursor {
  const u8* base;
  int offset;

  KILN_DEVICE Cursor operator+(int bytes) const { return {base, offset + bytes}; }
};

template <int Count>
struct Registers {
  u32 at[Count > 0 ? Count : 1];
};

template <class T, From Where>
KILN_DEVICE T load_from(const u8* address) {
  if constexpr (Where == From::shared) {
    return load_shared<T>(address);
  } else {
    return load < T, Where == From::global_once ? Access::streaming : Access::read_only > (address);
  }
}

// One load of `Unit` bytes into the words from `to` on.
template <int Unit, From Where>
KILN_DEVICE void load_unit(const u8* address, u32* to) {
  const auto unit = load_from<Words<Unit / 4>, Where>(address);
  KILN_UNROLL for (int i = 0; i < Unit / 4; ++i)
    to[i] = unit.at[i];
}

template <int Count, int Unit, From Where>
KILN_DEVICE Registers<Count> fetch_aligned(const u8* address) {
  Registers<Count> words{};
  KILN_UNROLL for (int byte = 0; byte < 4 * Count; byte += Unit) {
    if constexpr (Unit >= 4) {
      load_unit<Unit, Where>(address + byte, words.at + byte / 4);
    } else if constexpr (Unit == 2) {
      words.at[byte / 4] |= static_cast<u32>(load_from<u16, Where>(address + byte)) << (byte % 4 * 8);
    } else {
      words.at[byte / 4] |= static_cast<u32>(load_from<u8, Where>(address + byte)) << (byte % 4 * 8);
    }
  }
  return words;
}

// Loads the aligned units around the bytes, and moves them down: by words with selects (an index known only
// at run time would put the array in local memory), then by bytes with funnel shifts.
template <int Count, int Align, int Unit, From Where>
KILN_DEVICE Registers<Count> fetch_skewed(Cursor from) {
  constexpr int units = (4 * Count + Unit - Align + Unit - 1) / Unit;
  constexpr int loaded = units * Unit / 4;
  const int skew = from.offset & (Unit - 1);
  const u8* first = from.base + (from.offset & -Unit);
  Registers<loaded> raw{};
  KILN_UNROLL for (int byte = 0; byte < units * Unit; byte += Unit) {
    const bool may_load = Where == From::shared || byte < 4 * Count || byte < 4 * Count + skew;
    if (may_load) load_unit<Unit, Where>(first + byte, raw.at + byte / 4);
  }
  KILN_UNROLL for (int step = 2; step >= 1; --step) {
    if (4 * step >= Unit || 4 * step < Align) continue;
    KILN_UNROLL for (int i = 0; i + step < loaded; ++i) {
      // Between two elements, and not their values, clang would choose with an index.
      const u32 near = raw.at[i];
      const u32 far = raw.at[i + step];
      raw.at[i] = (skew & (4 * step)) != 0 ? far : near;
    }
  }
  Registers<Count> words;
  KILN_UNROLL for (int i = 0; i < Count; ++i) {
    words.at[i] = Align < 4 ? funnel_shift(raw.at[i], raw.at[i + 1], 8 * from.offset) : raw.at[i];
  }
  return words;
}

// `Count` words, at an address that is a multiple of `Align`.
template <int Count, int Align, From Where>
KILN_DEVICE Registers<Count> fetch(Cursor from) {
  constexpr int widest = common_alignment(4 * Count);
  // Shared memory is near enough that more loads cost less than the selects would.
  constexpr int unit = Where == From::global_exact ? least(Align, widest)
                       : Where == From::shared     ? least(most(Align, 4), widest)
                                                   : widest;
  if constexpr (Count == 0) {
    return {};
  } else if constexpr (unit <= Align) {
    return fetch_aligned<Count, unit, Where>(from.base + from.offset);
  } else {
    return fetch_skewed<Count, Align, unit, Where>(from);
  }
}

}  // namespace kiln::gpu
