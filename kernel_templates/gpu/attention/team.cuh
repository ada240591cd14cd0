// What the GPU's attention kernels share. A block serves one KV head and up to `Heads` of its query heads. A
// team of neighbouring lanes holds one row of K or V, a piece of 8 values in each lane, which it decodes once
// for all those heads. Each lane keeps its pieces of the queries and of the sums in registers.
#pragma once

#include "kernel_templates/common/attention.hpp"
#include "kernel_templates/gpu/attention/math.cuh"
#include "kernel_templates/gpu/elements.cuh"

namespace kiln::gpu::flash {

inline constexpr int piece_values = 8;
inline constexpr int smallest_team = 8;

KILN_INLINE constexpr int team_lanes(i64 head_size) {
  return head_size <= 64 ? smallest_team : head_size <= 128 ? 16 : 32;
}

// The blocks that one run of tokens needs: a pass over each KV head's group takes `heads` query heads.
KILN_INLINE constexpr int head_blocks(const AttentionProblem& problem, int heads) {
  return static_cast<int>(problem.kv_heads * ceil_div(attention::group_of(problem), heads));
}

// About what a lane needs: its queries and sums, and each token of a step both as loaded and as decoded.
KILN_INLINE constexpr int registers_for(int heads, int unroll) { return 16 * heads + 14 * unroll + 40; }

// The blocks that then share a multiprocessor's 65,536 registers. Page tables cost some more.
KILN_INLINE constexpr int resident_blocks(int warps, int heads, int unroll, bool paged) {
  return most(least(2048 / (registers_for(heads, unroll) + (paged ? 24 : 0)), 16) / warps, 1);
}

// A piece as it is loaded. Decoding comes later, so that many loads can be under way.
template <class Quant>
struct Piece {
  Words<4> bits;

  static KILN_DEVICE int offset(int piece) { return 16 * piece; }
  static KILN_DEVICE Piece at(const u8* address, int /*piece*/) {
    return {load<Words<4>, Access::streaming>(address)};
  }

  KILN_DEVICE Floats<piece_values> decode() const {
    Floats<piece_values> values;
    KILN_UNROLL for (int i = 0; i < piece_values; ++i)
      values.at[i] = element_in(Quant::element, bits.at, i);
    return values;
  }
};

// Blocks of 34 bytes put the codes at any even address. This loads the aligned words around them.
template <BlockQuant Quant>
struct Piece<Quant> {
  u32 words[3];
  u32 scale;
  u32 shift;

  static KILN_DEVICE int offset(int piece) { return piece / 4 * block_bytes<Quant> + within(piece); }
  static KILN_DEVICE int within(int piece) { return Quant::low.offset + piece % 4 * piece_values; }

  static KILN_DEVICE Piece at(const u8* address, int piece) {
    const auto skew = static_cast<u32>(reinterpret_cast<u64>(address)) & 2U;
    const u8* first = address - skew;
    return {{load<u32>(first), load<u32>(first + 4), skew != 0 ? load<u32>(first + 8) : 0},
            load<u16>(address - within(piece)),
            8 * skew};
  }

  // Converting an integer takes a slow pipe. A code moved into the bits of 32768.0 needs only a subtraction,
  // and that merges with the scale exactly.
  KILN_DEVICE Floats<piece_values> decode() const {
    const float d = f16_to_float(static_cast<u16>(scale));
    Floats<piece_values> values;
    KILN_UNROLL for (int i = 0; i < piece_values; ++i) {
      const u32 codes = funnel_shift(words[i / 4], words[i / 4 + 1], shift) ^ 0x80808080U;
      const u32 bits = byte_perm(codes, 0x47000000U, 0x7404U + 16 * (i % 4));
      values.at[i] = fused_multiply_add(bits_as<float>(bits), d, -32896.0F * d);
    }
    return values;
  }
};

// One thread's part in its block's work on one sequence.
template <class Quant, int Warps, int Heads, class Shape>
class Member {
 public:
  // A dynamic shape gets the teams of the largest head.
  static constexpr int width =
      static_cast<int>(Shape::resolve(AttentionProblem{.head_size = max_head_size}).head_size);
  static constexpr int lanes = team_lanes(width);
  static constexpr int teams = Warps * warp_size / lanes;

  KILN_DEVICE Member(const AttentionCall& call, int sequence) : call_(call) {
    const AttentionProblem problem = Shape::resolve(call.problem);
    const auto group = static_cast<int>(attention::group_of(problem));
    const auto passes = static_cast<u32>(ceil_div(group, Heads));
    const auto kv_head = static_cast<int>(block_index().x / passes);
    const int before = static_cast<int>(block_index().x % passes) * Heads;
    first_head_ = kv_head * group + before;
    heads_ = group % Heads == 0 ? Heads : least(Heads, group - before);

    // Spare lanes and heads repeat the last. Spare lanes have a query of zeros.
    const auto pieces = static_cast<int>(problem.head_size / piece_values);
    piece_ = least(place(), pieces - 1);
    const KvSequence rows = sequence_of<Quant>(problem, call.args.cache, sequence);
    cache_ = {rows.keys + (kv_head * rows.keys.strides.head + Piece<Quant>::offset(piece_)),
              rows.values + (kv_head * rows.values.strides.head + Piece<Quant>::offset(piece_))};
    const float factor = place() < pieces ? attention::query_factor(problem, call.args) : 0;
    KILN_UNROLL for (int h = 0; h < Heads; ++h) {
      const i64 index =
          attention::head_index(problem, call.args.q_stride, sequence, first_head_ + least(h, heads_ - 1));
      queries_[h] =
          load_elements<piece_values, false>(problem.q_type, call.args.q, index + piece_ * piece_values);
      KILN_UNROLL for (int i = 0; i < piece_values; ++i)
        queries_[h].at[i] *= factor;
    }
  }

  static KILN_DEVICE int team() { return static_cast<int>(thread_index().x / lanes); }
  static KILN_DEVICE int place() { return static_cast<int>(thread_index().x % lanes); }

  // A block takes `teams * Count` tokens in one step, `Count` for each team. Tokens from `end` on repeat the
  // last one, so that no unused slot is read.
  template <int Count>
  KILN_DEVICE void fetch(Piece<Quant> (&pieces)[Count], bool values, int first, int end) const {
    const KvRows& rows = values ? cache_.values : cache_.keys;
    KILN_UNROLL for (int u = 0; u < Count; ++u)
      pieces[u] = Piece<Quant>::at(rows.at(least(first + team() * Count + u, end - 1)), piece_);
  }

  // This lane's part of the dot product.
  KILN_DEVICE float dot(int head, const Floats<piece_values>& key) const {
    float sum = queries_[head].at[0] * key.at[0];
    KILN_UNROLL for (int i = 1; i < piece_values; ++i)
      sum = multiply_add(queries_[head].at[i], key.at[i], sum);
    return sum;
  }

  KILN_DEVICE bool has_cap() const { return call_.args.soft_cap != 0; }

  KILN_DEVICE float capped(float product) const {
    const float cap = call_.args.soft_cap * attention::log2_e;
    return cap - quick_divide(2 * cap, power_of_two(least(product, 60.0F)) + 1);
  }

  KILN_DEVICE void add(int head, float weight, const Floats<piece_values>& value) {
    KILN_UNROLL for (int i = 0; i < piece_values; ++i)
      sums_[head].at[i] = multiply_add(weight, value.at[i], sums_[head].at[i]);
  }

  KILN_DEVICE void rescale(int head, float factor) {
    KILN_UNROLL for (int i = 0; i < piece_values; ++i)
      sums_[head].at[i] *= factor;
  }

  // Adds up the sums of all teams in a fixed order, and gives each to one thread's take(h, i, sum). It has a
  // barrier before the first.
  template <class Take>
  KILN_DEVICE void gather(Take take) {
    struct Shared {
      alignas(16) float sums[Warps][Heads][width];
    };
    auto& shared = static_shared<Shared>();
    KILN_UNROLL for (int h = 0; h < Heads; ++h) {
      KILN_UNROLL for (int half = 0; half < piece_values; half += 4) {
        Words<4> four;
        KILN_UNROLL for (int i = 0; i < 4; ++i)
          four.at[i] = bits_as<u32>(sum_across<lanes>(sums_[h].at[half + i]));
        if (lane_number() == piece_)
          store_shared(&shared.sums[warp_number()][h][piece_ * piece_values + half], four);
      }
    }
    barrier();
    const auto size = static_cast<int>(Shape::resolve(call_.problem).head_size);
    for (int item = thread_number(); item < heads_ * size; item += Warps * warp_size) {
      float sum = 0;
      KILN_UNROLL for (int warp = 0; warp < Warps; ++warp)
        sum += shared.sums[warp][item / size][item % size];
      take(item / size, item % size, sum);
    }
  }

  KILN_DEVICE int first_head() const { return first_head_; }

 private:
  const AttentionCall& call_;
  int first_head_;
  int heads_;
  int piece_;
  KvSequence cache_;
  Floats<piece_values> queries_[Heads];
  Floats<piece_values> sums_[Heads] = {};
};

// `total` is the sum of the weights, which is 0 only where there is no token.
KILN_DEVICE void store_output(const AttentionProblem& problem, const AttentionArgs& args, int sequence,
                              int head, int i, float sum, float total) {
  store_element(problem.out_type, args.out,
                attention::head_index(problem, args.out_stride, sequence, head) + i,
                total != 0 ? quick_divide(sum, total) : 0);
}

}  // namespace kiln::gpu::flash
