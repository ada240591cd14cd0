// One block's walk over a run of tokens, a tile at a time, for the kernels that split a context.
//
// First the teams put the tile's dot products into shared memory. They add up several tokens' at once, which
// takes about one shuffle for each. Then each warp takes whole heads through the softmax, so that each weight
// costs one lane one exponential. Then the teams add up the values. The next step's loads are always under
// way, also across the barriers.
#pragma once

#include "kernel_templates/gpu/attention/partials.cuh"

namespace kiln::gpu::flash {

struct Tiling {
  int warps;
  int heads;   // query heads that share each load
  int unroll;  // tokens of each team in one step
  int steps;   // in one tile
};

KILN_INLINE constexpr int step_tokens(const Tiling& tiling, i64 head_size, int warp) {
  return tiling.warps * warp / team_lanes(head_size) * tiling.unroll;
}

template <class Quant, Tiling T, class Shape>
class TileWalk {
  using Mine = Member<Quant, T.warps, T.heads, Shape>;

 public:
  static constexpr int step = Mine::teams * T.unroll;
  static constexpr int resident = resident_blocks(
      T.warps, T.heads, T.unroll, Shape::resolve(AttentionProblem{.page_size = 1}).page_size != 0);

  // There must be a token.
  static KILN_DEVICE void run(const AttentionCall& call, int sequence, attention::Tokens tokens,
                              int partial) {
    Shared& shared = static_shared<Shared>();
    Mine member(call, sequence);
    Piece<Quant> ahead[T.unroll];
    member.fetch(ahead, false, tokens.begin, tokens.end);
    if (thread_number() < T.heads) shared.softmax[thread_number()] = {attention::no_maximum, 0, 0};
    KILN_NO_UNROLL for (; tokens.begin < tokens.end; tokens.begin += tile) {
      const int count = least(int{tile}, tokens.count());
      score(member, ahead, shared, tokens, count);
      barrier();
      for (int h = warp_number(); (warps_in_step ? h - warp_number() : h) < T.heads; h += T.warps) {
        const bool is_spare = warps_in_step && h >= T.heads;
        weigh(member, shared.weights[is_spare ? 0 : h], shared.softmax[is_spare ? 0 : h], count, is_spare);
      }
      barrier();
      add(member, ahead, shared, tokens, count);
      warp_barrier();  // enough, as a team overwrites only the weights that it alone has read
    }
    member.gather([&](int h, int i, float sum) {
      const Partial result(Shape::resolve(call.problem), call.workspace, partial, member.first_head() + h);
      result.sums[i] = sum;
      if (i == 0) *result.softmax = {shared.softmax[h].maximum, shared.softmax[h].total};
    });
  }

 private:
  static constexpr int tile = step * T.steps;

  struct Running {
    float maximum;
    float total;
    float factor;  // for the sums of the tiles before
  };

  struct Shared {
    alignas(16) float weights[T.heads][tile];
    Running softmax[T.heads];
  };

  // Leaves, in each lane, the team's sum for token `place() % T.unroll`. Each round halves the values that a
  // lane holds: it keeps one of each pair, and sends the other to the lane that keeps that one.
  static KILN_DEVICE float fold(float (&parts)[T.unroll]) {
    KILN_UNROLL for (int bit = 1; bit < T.unroll; bit *= 2) {
      const bool odd = (thread_number() & bit) != 0;
      KILN_UNROLL for (int u = 0; u < T.unroll; u += 2 * bit) {
        const float low = parts[u];
        const float high = parts[u + bit];
        parts[u] = (odd ? high : low) + shuffle_xor(odd ? low : high, bit);
      }
    }
    return sum_across<T.unroll, Mine::lanes>(parts[0]);
  }

  static KILN_DEVICE void score(const Mine& member, Piece<Quant> (&ahead)[T.unroll], Shared& shared,
                                attention::Tokens tokens, int count) {
    KILN_NO_UNROLL for (int first = 0; first < count; first += step) {
      Floats<piece_values> keys[T.unroll];
      KILN_UNROLL for (int u = 0; u < T.unroll; ++u)
        keys[u] = ahead[u].decode();
      if (first + step < count) {
        member.fetch(ahead, false, tokens.begin + first + step, tokens.end);
      } else {
        member.fetch(ahead, true, tokens.begin, tokens.end);
      }
      KILN_UNROLL for (int h = 0; h < T.heads; ++h) {
        float parts[T.unroll];
        KILN_UNROLL for (int u = 0; u < T.unroll; ++u)
          parts[u] = member.dot(h, keys[u]);
        const float product = fold(parts);
        if (Mine::place() < T.unroll)
          shared.weights[h][first + Mine::team() * T.unroll + Mine::place()] = product;
      }
    }
  }

  // One warp turns one head's dot products into weights, with zeros to fill the last step. A spare one
  // stores nothing.
  static KILN_DEVICE void weigh(const Mine& member, float* weights, Running& softmax, int count,
                                bool is_spare) {
    constexpr int each = (tile + warp_size - 1) / warp_size;
    const Running before = softmax;
    float logits[each];
    float maximum = before.maximum;
    KILN_UNROLL for (int i = 0; i < each; ++i) {
      const int token = i * warp_size + lane_number();
      logits[i] = token < count ? weights[token] : attention::masked;
      if (member.has_cap() && token < count) logits[i] = member.capped(logits[i]);
      maximum = larger(maximum, logits[i]);
    }
    maximum = largest_across(maximum);
    float total = 0;
    KILN_UNROLL for (int i = 0; i < each; ++i) {
      const int token = i * warp_size + lane_number();
      const float weight = power_of_two(logits[i] - maximum);
      if (!is_spare && (tile % warp_size == 0 || token < tile)) weights[token] = weight;
      total += weight;
    }
    total = sum_across(total);
    const float factor = power_of_two(before.maximum - maximum);
    warp_barrier();
    if (!is_spare && lane_number() == 0)
      softmax = {maximum, multiply_add(before.total, factor, total), factor};
  }

  static KILN_DEVICE void add(Mine& member, Piece<Quant> (&ahead)[T.unroll], const Shared& shared,
                              attention::Tokens tokens, int count) {
    constexpr int unit = T.unroll < 4 ? T.unroll : 4;
    KILN_UNROLL for (int h = 0; h < T.heads; ++h)
      member.rescale(h, shared.softmax[h].factor);
    KILN_NO_UNROLL for (int first = 0; first < count; first += step) {
      Floats<piece_values> values[T.unroll];
      KILN_UNROLL for (int u = 0; u < T.unroll; ++u)
        values[u] = ahead[u].decode();
      if (first + step < count) {
        member.fetch(ahead, true, tokens.begin + first + step, tokens.end);
      } else if (tokens.count() > tile) {
        member.fetch(ahead, false, tokens.begin + tile, tokens.end);
      }
      KILN_UNROLL for (int h = 0; h < T.heads; ++h) {
        KILN_UNROLL for (int u = 0; u < T.unroll; u += unit) {
          const auto weights =
              load_shared<Words<unit>>(&shared.weights[h][first + Mine::team() * T.unroll + u]);
          KILN_UNROLL for (int i = 0; i < unit; ++i)
            member.add(h, bits_as<float>(weights.at[i]), values[u + i]);
        }
      }
    }
  }
};

}  // namespace kiln::gpu::flash
