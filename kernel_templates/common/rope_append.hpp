// For each of m new tokens: rotates q and k by the token's position, and writes k and v into a KV cache.
#pragma once

#include "kernel_templates/common/element.hpp"
#include "kernel_templates/common/kv_cache.hpp"

namespace kiln {

// Which two of a head's values turn together.
enum class RopePairs : i32 {
  interleaved,  // 2i and 2i + 1
  neox,         // i and i + rotary / 2
};

struct RopeAppendProblem {
  Range m = {};
  i64 heads = 0;
  i64 kv_heads = 0;
  i64 head_size = 0;
  i64 context = 0;    // the most tokens that a sequence may have
  i64 page_size = 0;  // in tokens; 0 for no page table
  i64 rotary = 0;     // how many of a head's first values turn; 0 for all
  RopePairs pairs = RopePairs::interleaved;
  Element x_type = Element::f32;  // of q, k, v and q_out
};

// Every array is in device memory.
struct RopeAppendArgs {
  i64 m = 1;
  void* q = nullptr;        // [m][heads][head_size]
  const void* k = nullptr;  // [m][kv_heads][head_size]
  const void* v = nullptr;
  KvCache cache = {};
  const float* frequencies = nullptr;  // [rotary / 2], in radians per position
  const i32* positions = nullptr;      // [m]
  const i32* slots = nullptr;          // [m]: each token's place in its sequence; null means its position
  const i32* sequences = nullptr;      // [m]: each token's sequence; null means 0, 1, 2 and so on
  void* q_out = nullptr;               // null turns q in place
  i64 q_stride = 0;                    // elements from one token to the next; 0 means no gap
  i64 k_stride = 0;
  i64 v_stride = 0;
  i64 q_out_stride = 0;
  float magnitude = 1;  // multiplies the values that turn, as YaRN asks
};

using RopeAppendCall = Call<RopeAppendArgs, RopeAppendProblem>;

namespace rope {

KILN_INLINE constexpr i64 rotary_of(const RopeAppendProblem& problem) {
  return problem.rotary != 0 ? problem.rotary : problem.head_size;
}

// A token's heads are numbered through: those of q, then of k, then of v.
KILN_INLINE constexpr i64 turning_heads(const RopeAppendProblem& problem) {
  return problem.heads + problem.kv_heads;
}

KILN_INLINE constexpr i64 all_heads(const RopeAppendProblem& problem) {
  return problem.heads + 2 * problem.kv_heads;
}

KILN_INLINE i64 head_offset(const RopeAppendProblem& problem, i64 stride, i64 heads, i64 token, i64 head) {
  return (token * (stride != 0 ? stride : heads * problem.head_size) + head * problem.head_size) *
         bytes_of(problem.x_type);
}

KILN_INLINE const u8* source_of(const RopeAppendProblem& problem, const RopeAppendArgs& args, i64 token,
                                i64 head) {
  if (head < problem.heads)
    return static_cast<const u8*>(args.q) + head_offset(problem, args.q_stride, problem.heads, token, head);
  const bool is_key = head < turning_heads(problem);
  return static_cast<const u8*>(is_key ? args.k : args.v) +
         head_offset(problem, is_key ? args.k_stride : args.v_stride, problem.kv_heads, token,
                     head - (is_key ? problem.heads : turning_heads(problem)));
}

KILN_INLINE u8* query_target(const RopeAppendProblem& problem, const RopeAppendArgs& args, i64 token,
                             i64 head) {
  const bool in_place = args.q_out == nullptr;
  return static_cast<u8*>(in_place ? args.q : args.q_out) +
         head_offset(problem, in_place ? args.q_stride : args.q_out_stride, problem.heads, token, head);
}

// The row for a head of k or v. Null for a token that pads a batch: one with a negative sequence, or a slot
// outside the context.
template <class Quant>
KILN_INLINE u8* cache_target(const RopeAppendProblem& problem, const RopeAppendArgs& args, i64 token,
                             i64 head) {
  const int slot = (args.slots != nullptr ? args.slots : args.positions)[token];
  const i64 sequence = args.sequences != nullptr ? args.sequences[token] : token;
  if (slot < 0 || slot >= problem.context || sequence < 0) return nullptr;
  const KvSequence rows = sequence_of<Quant>(problem, args.cache, sequence);
  if (head < turning_heads(problem))
    return rows.keys.at(slot) + (head - problem.heads) * rows.keys.strides.head;
  return rows.values.at(slot) + (head - turning_heads(problem)) * rows.values.strides.head;
}

struct Turn {
  float cos;
  float sin;
};

// In F32 the angle at position 128k would be off by 0.004, so whole quarter turns are taken off more exactly.
struct Angle {
  u32 quarters;
  float rest;  // in radians, within an eighth of a turn
};

// There is no branch, so that a loop over this becomes vector code.
KILN_INLINE Angle angle_in_f64(int position, float frequency) {
  constexpr double rounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const double quarters = static_cast<double>(position) * 0.6366197723675814 * static_cast<double>(frequency);
  const double rounded = quarters + rounder;
  return {static_cast<u32>(bits_as<u64>(rounded)),
          static_cast<float>((quarters - (rounded - rounder)) * 1.5707963267948966)};
}

KILN_INLINE u64 shifted(u64 value, int bits) {
  if (bits <= -64 || bits >= 64) return 0;
  return bits < 0 ? value >> -bits : value << bits;
}

// A turn is 2^64, so whole ones drop out.
KILN_INLINE Angle angle_in_integers(int position, float frequency) {
  const u32 bits = bits_as<u32>(frequency);
  const u64 mantissa = (bits & 0x7FFFFFU) | 0x800000U;
  const int exponent = static_cast<int>(bits >> 23 & 255U) - 150;
  // The factors are the halves of 2^80 / (2 pi).
  const u64 step =
      shifted(mantissa * 0x28BE60DB93UL, exponent + 24) + shifted(mantissa * 0x91054A7F09UL, exponent - 16);
  const u64 phase = step * static_cast<u64>(bits >> 31 != 0 ? -i64{position} : i64{position});
  const float nan_unless_finite = frequency * 0;
  return {static_cast<u32>((phase + (1UL << 61)) >> 62),
          static_cast<float>(static_cast<i64>(phase << 2)) * (0x1p-64F * 1.57079633F) + nan_unless_finite};
}

// By Taylor's series.
KILN_INLINE Turn turn_of(int position, float frequency, float magnitude) {
#if defined(__SPIRV__)  // many of Intel's GPUs have no F64
  const auto [whole, x] = angle_in_integers(position, frequency);
#else
  const auto [whole, x] = angle_in_f64(position, frequency);
#endif
  const float s = x * x;
  const float sine = x + x * s * (-1.0F / 6 + s * (1.0F / 120 + s * (-1.0F / 5040 + s * (1.0F / 362880))));
  const float cosine =
      1 + s * (-0.5F + s * (1.0F / 24 + s * (-1.0F / 720 + s * (1.0F / 40320 + s * (-1.0F / 3628800)))));
  const u32 swap = (bits_as<u32>(sine) ^ bits_as<u32>(cosine)) & (0U - (whole & 1U));
  return {magnitude * bits_as<float>(bits_as<u32>(cosine) ^ swap ^ ((whole + 1) & 2U) << 30),
          magnitude * bits_as<float>(bits_as<u32>(sine) ^ swap ^ (whole & 2U) << 30)};
}

// Larger values are stored as this, since one infinity in a cache would spoil every later token.
template <class Quant>
KILN_INLINE constexpr float largest_stored() {
  if constexpr (DenseQuant<Quant>) {
    return Quant::element == Element::f16 ? 65504.0F : 3.38e38F;
  } else {
    return 65504.0F * 127;
  }
}

// For a block of 8-bit codes whose largest magnitude is `largest`.
struct BlockScale {
  u16 stored;
  float inverse;
};

KILN_INLINE BlockScale block_scale(float largest) {
  const float scale = largest / 127;
  return {float_to_f16(scale), scale > 1e-30F ? 1 / scale : 0};
}

}  // namespace rope
}  // namespace kiln
