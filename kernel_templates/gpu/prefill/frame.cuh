// Flash attention over a prompt. Each warp keeps the running softmax and the outputs of its own queries, and
// the block walks the keys a tile at a time. A tile's values arrive while its keys are multiplied, and the
// next tile's keys while those values are. The longest causal walks start first.
//
// A Math holds one thread's share of a warp's logits and outputs, and has:
//
//     value_bytes, headroom          a weight is at most 2^headroom
//     own_rows, own_keys, team       `team` neighbouring lanes share each of a thread's rows
//     row(i), key(j), logit(i, j)
//     score(queries, keys)           sets the logits to dot products
//     rescale(i, factor)             multiplies a row's outputs
//     add(values, scratch)           adds the values, with the logits as their weights
//     write(rows)                    the outputs, to shared memory
#pragma once

#include "kernel_templates/common/attention.hpp"
#include "kernel_templates/gpu/attention/math.cuh"
#include "kernel_templates/gpu/entry.cuh"
#include "kernel_templates/gpu/prefill/rows.cuh"

namespace kiln::gpu::prompt {

template <class Math>
class RunningSoftmax {
 public:
  KILN_DEVICE RunningSoftmax() {
    KILN_UNROLL for (float& maximum : maxima_)
      maximum = attention::no_maximum;
  }

  // Turns dot products into weights. Row r of the warp sees the first `seen(r)` keys, if there is an edge.
  template <class Seen>
  KILN_DEVICE void weigh(Math& math, float factor, bool has_edge, Seen seen) {
    KILN_UNROLL for (int at = 0; at < rows * keys; ++at)
      math.logit(at / keys, at % keys) *= factor;
    if (has_edge) {
      KILN_UNROLL for (int at = 0; at < rows * keys; ++at) {
        if (Math::key(at % keys) >= seen(Math::row(at / keys)))
          math.logit(at / keys, at % keys) = attention::masked;
      }
    }
    KILN_UNROLL for (int i = 0; i < rows; ++i) {
      float maximum = math.logit(i, 0);
      KILN_UNROLL for (int j = 1; j < keys; ++j)
        maximum = flash::larger(maximum, math.logit(i, j));
      maximum = flash::larger(flash::largest_across<1, Math::team>(maximum) - Math::headroom, maxima_[i]);
      const float shrink = flash::power_of_two(maxima_[i] - maximum);
      maxima_[i] = maximum;
      totals_[i] *= shrink;
      math.rescale(i, shrink);
      KILN_UNROLL for (int j = 0; j < keys; ++j) {
        math.logit(i, j) = flash::power_of_two(math.logit(i, j) - maximum);
        totals_[i] += math.logit(i, j);
      }
    }
  }

  // Rows from `count` on become zeros.
  KILN_DEVICE void normalize(Math& math, int count) const {
    KILN_UNROLL for (int i = 0; i < rows; ++i) {
      const float total = flash::sum_across<1, Math::team>(totals_[i]);
      math.rescale(i, Math::row(i) < count ? flash::quick_divide(1, total) : 0.0F);
    }
  }

 private:
  static constexpr int rows = Math::own_rows;
  static constexpr int keys = Math::own_keys;

  float maxima_[rows];
  float totals_[rows] = {};  // this lane's part
};

// The grid's x counts slices of blocks of heads, and its y and z tiles of tokens, prompt by prompt.
template <class Q, Tuning T, class Shape, template <Tuning, int, int> class MathOf>
struct Code {
  using Call = PrefillAttentionCall;
  static constexpr int value_bytes = MathOf<T, 32, 32>::value_bytes;
  static constexpr Layout widest{
      T, value_bytes, Shape::resolve(PrefillAttentionProblem{.head_size = max_head_size}).head_size};
  static constexpr int most_width = widest.width;
  static constexpr int most_span = widest.span;
  static constexpr int stages = 1;
  template <int Stage>
  static constexpr int threads = T.warps * warp_size;
  template <int Stage>
  static constexpr int resident = blocks_that_fit(T.warps * warp_size, registers_for(T, most_span));

  template <int Stage>
  static KILN_DEVICE void run(const Call& call) {
    const PrefillAttentionProblem problem = Shape::resolve(call.problem);
    const Layout layout(T, value_bytes, problem.head_size);
    const auto tiles = static_cast<u32>(ceil_div(call.args.tokens, layout.block_tokens));
    const u32 fold = block_index().z * grid_size().y + block_index().y;
    if (fold / tiles >= problem.batch) return;
    attend(problem, call.args, fold / tiles,
           static_cast<int>(tiles - 1 - fold % tiles) * layout.block_tokens);
  }

 private:
  using Math = MathOf<T, most_width, most_span>;
  using Rows = HeadRows<Q::element, value_bytes, most(most_width, most_span)>;

  static KILN_DEVICE void attend(const PrefillAttentionProblem& problem, const PrefillAttentionArgs& args,
                                 i64 prompt, int block_first) {
    const Layout layout(T, value_bytes, problem.head_size);
    const auto group = static_cast<u32>(prefill::group_of(problem));
    const u32 group_blocks = (group + T.heads - 1) / T.heads;
    const u32 kv_head = block_index().x / layout.slices / group_blocks;
    const u32 in_group =
        block_index().x / layout.slices % group_blocks * T.heads + flash::warp_number() % T.heads;
    const bool has_head = group % T.heads == 0 || in_group < group;
    const auto size = static_cast<int>(problem.head_size);
    const auto rows_of = [&](const void* data, prefill::Heads heads, u32 head) {
      return Rows(data, heads.at(prompt, 0, head), heads.token, size, layout.width, layout.pitch);
    };
    const auto span_of = [&](const void* data, prefill::Heads heads, u32 head, int pitch) {
      const auto skipped = static_cast<int>(block_index().x % layout.slices) * layout.span;
      return Rows(data, heads.at(prompt, 0, head) + skipped, heads.token, least(size - skipped, layout.span),
                  layout.span, pitch);
    };
    const Rows keys = rows_of(args.k, prefill::kv_heads(problem, args), kv_head);
    const Rows values = span_of(args.v, prefill::kv_heads(problem, args), kv_head, layout.value_pitch);
    u8* const key_tile = dynamic_shared();
    u8* const value_tile = key_tile + T.keys * layout.pitch;
    u8* const own_tile = value_tile + T.keys * layout.value_pitch + flash::warp_number() * layout.warp_bytes;

    const auto length = static_cast<int>(prefill::length_of(args, prompt));
    const int first = block_first + flash::warp_number() / T.heads * T.rows;
    const auto end_for = [&](int from, int count) {
      return from >= length ? 0 : problem.causal ? least(from + count, length) : length;
    };
    const int end = end_for(block_first, layout.block_tokens);
    const int own_end = warps_in_step ? end : has_head ? end_for(first, T.rows) : 0;
    if (has_head && own_end > 0) {
      rows_of(args.q, prefill::q_heads(problem, args), kv_head * group + in_group)
          .template fetch<T.rows, warp_size>(own_tile, first, length);
    }
    if (end > 0) keys.template fetch<T.keys, threads<0>>(key_tile, 0, end);

    const float factor = prefill::logit_factor(problem, args);
    Math math(layout);
    RunningSoftmax<Math> softmax;
    KILN_NO_UNROLL for (int key = 0; key < end; key += T.keys) {
      meet();
      values.template fetch<T.keys, threads<0>>(value_tile, key, end);
      if (key < own_end) math.score(own_tile, key_tile);
      meet();
      if (key + T.keys < end) keys.template fetch<T.keys, threads<0>>(key_tile, key + T.keys, end);
      if (key >= own_end) continue;
      const auto seen = [&](int row) {
        return (problem.causal ? least(first + row + 1, length) : length) - key;
      };
      softmax.weigh(math, factor, seen(0) < T.keys, seen);
      math.add(value_tile, own_tile + T.rows * layout.pitch);
    }

    if (!has_head && !warps_in_step) return;
    softmax.normalize(math, length - first);
    math.write(own_tile);
    warp_barrier();
    if (!has_head) return;
    span_of(args.out, prefill::out_heads(problem, args), kv_head * group + in_group, layout.pitch)
        .put_out(own_tile, first, least(static_cast<int>(args.tokens) - first, T.rows));
  }

  // The tile that was on its way is then there, and the other is free.
  static KILN_DEVICE void meet() {
    commit_copies();
    await_copies<0>();
    barrier();
  }
};

}  // namespace kiln::gpu::prompt
