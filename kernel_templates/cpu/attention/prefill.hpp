// Attention over whole prompts, a block of keys at a time, with a running softmax: no matrix of logits is
// stored.
//
// Each lane is one query: a token and one of the heads that share a KV head. So logits and outputs are held
// transposed, the softmax never adds across lanes, and both products broadcast K and V as they come. An item
// of work is `panels` panels of queries, for which each block of K and V is copied, in F32, next to the
// processor.
#pragma once

#include "kernel_templates/common/attention.hpp"
#include "kernel_templates/common/prefill_attention.hpp"
#include "kernel_templates/cpu/attention/math.hpp"
#include "kernel_templates/cpu/dense/split.hpp"
#include "kernel_templates/cpu/dense/tile.hpp"

namespace kiln::cpu {

struct PrefillTuning {
  static constexpr i64 most_keys = 256;
  static constexpr i64 most_width = 128;     // of a panel
  static constexpr i64 most_queries = 1024;  // of an item

  int vectors = 2;     // of a panel
  int key_rows = 6;    // of a tile of logits
  int value_rows = 4;  // of a tile of outputs
  int keys = 96;       // of a block; a multiple of key_rows
  int panels = 4;
  int unroll = 1;

  // Between the rows of a copy. A tile of outputs may read past a head's end.
  static KILN_INLINE constexpr i64 pitch(i64 head_size) { return round_up(head_size, 16) + 16; }
  // One thread's, in floats, for any tuning.
  static KILN_INLINE constexpr i64 scratch(i64 head_size) {
    return 2 * (most_keys + most_queries) * pitch(head_size) + most_keys * most_width;
  }
};

inline namespace KILN_ISA {

template <class Q, PrefillTuning T, class Shape>
class PrefillCode {
 public:
  using Call = PrefillAttentionCall;
  static constexpr int stages = 2;

  // Items are taken as threads finish, and within a head the longest first.
  template <int Stage>
  static void run(const Call& call, int thread, int threads) {
    const PrefillAttentionProblem problem = Shape::resolve(call.problem);
    if constexpr (Stage == 0) {
      reset_counter(call.workspace, thread);
    } else if (problem.heads != 0 && problem.head_size != 0) {
      const dense::Seat seat(parts::after(call.workspace, counter_bytes),
                             PrefillTuning::scratch(problem.head_size), thread, threads);
      const i64 kv_heads = prefill::kv_heads_of(problem);
      const i64 queries = call.args.tokens * prefill::group_of(problem);
      const i64 pieces = ceil_div(queries, T.panels * width);
      for (i64 item = thread; seat.is_taken() && item < problem.batch * kv_heads * pieces;) {
        const i64 first = (pieces - 1 - item % pieces) * T.panels * width;
        attend({call, seat.scratch, item / pieces / kv_heads, item / pieces % kv_heads},
               {first, least<i64>(first + T.panels * width, queries)});
        item = seat.threads + __atomic_fetch_add(static_cast<i64*>(call.workspace.data), 1, __ATOMIC_RELAXED);
      }
    }
  }

 private:
  static constexpr int width = T.vectors * lanes;

  // 2^x for x up to 0, and exactly 0 below -64.
  static KILN_ON_CPU Floats weight_of(Floats x) {
#if defined(KILN_SIMD_AVX512) && !defined(KILN_SIMD_PROVIDED)
    const Floats fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
    Floats series = splat(1.86713051e-3F);  // fitted on [0, 1), to a relative error of 8.3e-8
    constexpr float factors[] = {9.01702911e-3F, 5.57999143e-2F, 0.240164450F, 0.693151312F, 1.0F};
    KILN_UNROLLED for (const float factor : factors) series = fma(series, fraction, splat(factor));
    return _mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x, splat(-64.0F), _CMP_NLT_UQ), series, x);
#else
    return flash::power_of_two(x);
#endif
  }

  struct Head {
    const Call& call;
    float* scratch;
    i64 prompt;
    i64 kv_head;

    [[nodiscard]] KILN_ON_CPU PrefillAttentionProblem problem() const { return Shape::resolve(call.problem); }
    [[nodiscard]] KILN_ON_CPU i64 size() const { return problem().head_size; }
    [[nodiscard]] KILN_ON_CPU i64 pitch() const { return PrefillTuning::pitch(size()); }
    [[nodiscard]] KILN_ON_CPU i64 group() const { return prefill::group_of(problem()); }
    [[nodiscard]] KILN_ON_CPU i64 index(prefill::Heads heads, i64 query) const {
      return heads.at(prompt, query / group(), kv_head * group() + query % group());
    }
    // The last token that a query sees.
    [[nodiscard]] KILN_ON_CPU i64 horizon(i64 query, i64 length) const {
      return problem().causal ? least(query / group(), length - 1) : length - 1;
    }

    // Before and after the blocks, keys() and values() hold a panel's rows on their way through a transpose.
    [[nodiscard]] KILN_ON_CPU float* keys() const { return scratch; }
    [[nodiscard]] KILN_ON_CPU float* values() const { return keys() + most(T.keys, width) * pitch(); }
    [[nodiscard]] KILN_ON_CPU float* weights() const { return values() + T.keys * pitch(); }
    [[nodiscard]] KILN_ON_CPU float* queries(i64 panel) const {
      return weights() + (T.keys + 2 * panel * pitch()) * width;
    }
    [[nodiscard]] KILN_ON_CPU float* outputs(i64 panel) const { return queries(panel) + pitch() * width; }
  };

  // The rows of two tensors that are needed next. Each tile fetches a few, so that no copy waits for memory.
  struct Ahead {
    dense::Matrix first;
    dense::Matrix second;
    i64 rows;
    i64 next = 0;

    KILN_ON_CPU void fetch_some(i64 size) {
      for (const i64 end = least(next + 2, rows); next < end; ++next) {
        for (i64 i = 0; i < size; i += 64 / bytes_of(Q::element)) {
          first.prefetch<2>(next, i);
          second.prefetch<2>(next, i);
        }
      }
    }
  };

  static KILN_ON_CPU dense::Matrix tokens_of(const void* tensor, prefill::Heads heads, i64 index) {
    return dense::Matrix{Q::element, tensor, heads.token}.from(0, index);
  }

  // After an item's last block come its outputs, and then most often the same queries of the next head.
  static KILN_ON_CPU Ahead after_last_block(const Head& head, Items queries) {
    const PrefillAttentionArgs& args = head.call.args;
    const prefill::Heads out = prefill::out_heads(head.problem(), args);
    const prefill::Heads q = prefill::q_heads(head.problem(), args);
    return {tokens_of(args.out, out, head.index(out, queries.begin)),
            tokens_of(args.q, q, head.index(q, queries.begin) + head.group() * head.size()),
            (queries.end - queries.begin) / head.group()};
  }

  struct Softmax {
    Floats maximum[T.vectors];
    Floats total[T.vectors];
    Ints horizon[T.vectors];
  };

  static KILN_ON_CPU void attend(const Head& head, Items queries) {
    const PrefillAttentionArgs& args = head.call.args;
    const i64 length = prefill::length_of(args, head.prompt);
    const i64 end = most(least(queries.end, length * head.group()), queries.begin);
    const auto panel_of = [&](i64 panel) KILN_LAMBDA {
      return Items{queries.begin + panel * width, least(queries.begin + (panel + 1) * width, end)};
    };
    const i64 panels = ceil_div(end - queries.begin, width);
    Softmax softmax[T.panels];
    for (i64 panel = 0; panel < panels; ++panel) start(head, panel, panel_of(panel), length, softmax[panel]);

    const prefill::Heads heads = prefill::kv_heads(head.problem(), args);
    const i64 seen = panels == 0 ? 0 : head.horizon(end - 1, length) + 1;
    for (i64 key = 0; key < seen; key += T.keys) {
      const i64 count = least<i64>(T.keys, seen - key);
      const i64 index = heads.at(head.prompt, key, head.kv_head);
      const dense::Matrix k = tokens_of(args.k, heads, index);
      const dense::Matrix v = tokens_of(args.v, heads, index);
      dense::copy(k, count, head.size(), head.keys(), head.pitch());
      dense::copy(v, count, head.size(), head.values(), head.pitch());
      Ahead ahead = key + count < seen ? Ahead{k.from(count, 0), v.from(count, 0), T.keys}
                                       : after_last_block(head, queries);
      for (i64 panel = 0; panel < panels; ++panel) {
        const Items own = panel_of(panel);
        const i64 visible = least(count, head.horizon(own.end - 1, length) + 1 - key);
        if (visible > 0) take_block(head, panel, {key, key + visible}, softmax[panel], ahead);
      }
    }
    for (i64 panel = 0; panel < panels; ++panel) finish(head, panel, panel_of(panel), softmax[panel]);
    for (i64 query = end; query < queries.end; ++query)
      store_head(head, query, [](i64 /*i*/) KILN_LAMBDA { return Floats{}; });
  }

  __attribute__((noinline)) static void start(const Head head, i64 panel, Items queries, i64 length,
                                              Softmax& softmax) {
    const PrefillAttentionArgs& args = head.call.args;
    const prefill::Heads heads = prefill::q_heads(head.problem(), args);
    const float factor = prefill::logit_factor(head.problem(), args);
    for (int lane = 0; lane < width; ++lane) {
      const i64 query = least(queries.begin + lane, queries.end - 1);
      const dense::Matrix row = tokens_of(args.q, heads, head.index(heads, query));
      dense::each_vector(head.size(), [&](i64 i, i64 count) KILN_LAMBDA {
        row.prefetch<2>(8, i);
        store(head.keys() + lane * head.pitch() + i, row.at(0, i, count) * factor);
      });
      softmax.horizon[lane / lanes][lane % lanes] = static_cast<i32>(head.horizon(query, length));
    }
    transposed(head.keys(), head.pitch(), width, round_up(head.size(), lanes), head.queries(panel), width);
    for (i64 i = 0; i < round_up(head.size(), 16) * width; i += lanes)
      store(head.outputs(panel) + i, Floats{});
    for (int v = 0; v < T.vectors; ++v) {
      softmax.maximum[v] = splat(attention::no_maximum);
      softmax.total[v] = Floats{};
    }
  }

  __attribute__((noinline)) static void take_block(const Head head, i64 panel, Items keys, Softmax& softmax,
                                                   Ahead& ahead) {
    const i64 count = keys.end - keys.begin;
    Floats maximum[T.vectors];
    KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) maximum[v] = softmax.maximum[v];
    find_logits(head, panel, keys, softmax, ahead);

    Floats shrink[T.vectors];
    Floats total[T.vectors] = {};
    KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) {
      shrink[v] = weight_of(maximum[v] - softmax.maximum[v]);
      maximum[v] = softmax.maximum[v];
    }
    for (float* row = head.weights(); row < head.weights() + count * width; row += width) {
      KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) {
        const Floats weight = weight_of(load<Floats>(row + v * lanes) - maximum[v]);
        store(row + v * lanes, weight);
        total[v] += weight;
      }
    }
    KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) softmax.total[v] =
        fma(softmax.total[v], shrink[v], total[v]);

    const i64 size = head.size();
    KILN_ROLLED for (i64 first = 0; first < size; first += T.value_rows) {
      ahead.fetch_some(size);
      dense::Tile<T.value_rows, T.vectors> tile;
      tile.template accumulate<T.unroll>(count, head.values() + first, 1, head.pitch(), head.weights());
      tile.each([&](int r, int v, Floats sum) KILN_LAMBDA {
        float* place = head.outputs(panel) + (first + r) * width + v * lanes;
        store(place, fma(load<Floats>(place), shrink[v], sum));
      });
    }
  }

  // The last tile's rows may hold stale keys, which lie past every horizon.
  static KILN_ON_CPU void find_logits(const Head& head, i64 panel, Items keys, Softmax& softmax,
                                      Ahead& ahead) {
    KILN_ROLLED for (i64 first = 0; first < keys.end - keys.begin; first += T.key_rows) {
      ahead.fetch_some(head.size());
      dense::Tile<T.key_rows, T.vectors> tile;
      tile.template accumulate<T.unroll>(head.size(), head.keys() + first * head.pitch(), head.pitch(), 1,
                                         head.queries(panel));
      const auto key = static_cast<i32>(keys.begin + first);
      if (key + T.key_rows - 1 > softmax.horizon[0][0]) {
        tile.each([&](int r, int v, Floats& logit) KILN_LAMBDA {
          logit = softmax.horizon[v] < key + r ? splat(attention::masked) : logit;
        });
      }
      KILN_UNROLLED for (int v = 0; v < T.vectors; ++v) {
        Floats maximum = softmax.maximum[v];
        KILN_UNROLLED for (int r = 0; r < T.key_rows; ++r) {
          maximum = larger(maximum, tile.sums[r][v]);
          store(head.weights() + (first + r) * width + v * lanes, tile.sums[r][v]);
        }
        softmax.maximum[v] = maximum;
      }
    }
  }

  __attribute__((noinline)) static void finish(const Head head, i64 panel, Items queries,
                                               const Softmax& softmax) {
    transposed(head.outputs(panel), width, round_up(head.size(), lanes), width, head.keys(), head.pitch());
    for (i64 lane = 0; lane < queries.end - queries.begin; ++lane) {
      const float factor = 1 / softmax.total[lane / lanes][lane % lanes];
      store_head(head, queries.begin + lane, [&](i64 i) KILN_LAMBDA {
        return load<Floats>(head.keys() + lane * head.pitch() + i) * factor;
      });
    }
  }

  __attribute__((noinline)) static void transposed(const float* from, i64 stride, i64 rows, i64 columns,
                                                   float* to, i64 to_stride) {
    if (rows % lanes != 0 || columns % lanes != 0) __builtin_unreachable();
    dense::copy_transposed<false>({Element::f32, from, stride}, rows, columns, to, to_stride);
  }

  template <class ValuesAt>
  static KILN_ON_CPU void store_head(const Head& head, i64 query, ValuesAt values_at) {
    const i64 index = head.index(prefill::out_heads(head.problem(), head.call.args), query);
    dense::each_vector(head.size(), [&](i64 i, i64 count) KILN_LAMBDA {
      store_first(Q::element, head.call.args.out, index + i, values_at(i), count);
    });
  }
};

}  // namespace KILN_ISA
}  // namespace kiln::cpu
