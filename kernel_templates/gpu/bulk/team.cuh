// Combines values across a team of threads, in a fixed order. A team is a power of two of neighbouring lanes,
// or the whole block.
#pragma once

#include "kernel_templates/common/bulk/folds.hpp"
#include "kernel_templates/gpu/attention/math.cuh"
#include "kernel_templates/gpu/bulk/pieces.cuh"

namespace kiln::gpu::bulk {

struct Sum {
  float value;

  KILN_DEVICE void merge(const Sum& other) { value += other.value; }
};

// Unlike Peak, it need not keep a NaN.
struct Largest {
  float value;

  KILN_DEVICE void merge(const Largest& other) { value = flash::larger(value, other.value); }
};

// What a fold is moved as.
template <class Fold>
using WordsOf = Words<sizeof(Fold) / 4>;

// Across the lanes whose numbers differ only in the bits from `From` up to, but not, `To`.
template <int From, int To, class Fold>
KILN_DEVICE Fold merged_lanes(Fold fold) {
  KILN_UNROLL for (int bit = From; bit < To; bit *= 2) {
    auto other = __builtin_bit_cast(WordsOf<Fold>, fold);
    KILN_UNROLL for (u32& word : other.at)
      word = shuffle_xor(word, bit);
    fold.merge(__builtin_bit_cast(Fold, other));
  }
  return fold;
}

// Every thread gets the result. A block that calls this again must give another `Turn`.
template <int Team, int Turn = 0, class Fold>
KILN_DEVICE Fold merged(Fold fold) {
  fold = merged_lanes<1, least(Team, warp_size)>(fold);
  if constexpr (Team > warp_size) {
    constexpr int warps = Team / warp_size;
    auto& partial = static_shared<WordsOf<Fold>[warps], char[Turn + 1]>();
    if (thread_number() % warp_size == 0)
      store_shared(&partial[thread_number() / warp_size], __builtin_bit_cast(WordsOf<Fold>, fold));
    barrier();
    return merged_lanes<1, warps>(
        __builtin_bit_cast(Fold, load_shared<WordsOf<Fold>>(&partial[thread_number() % warps])));
  } else {
    return fold;
  }
}

template <int Team, int Turn>
KILN_DEVICE float team_sum(float value) {
  return merged<Team, Turn>(Sum{value}).value;
}

}  // namespace kiln::gpu::bulk
