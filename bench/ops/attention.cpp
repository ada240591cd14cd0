// F32 attention over a prompt, beside the peers' matmul, softmax and matmul. The peers get each head's values
// in one piece, the keys transposed and the queries scaled, all outside the timing.
#include <fmt/core.h>
#include <omp.h>

#include <algorithm>
#include <cmath>

#include "bench/ops/peers.hpp"
#include "kiln/operations/prefill_attention_signature.hpp"
#include "kiln/request.hpp"

namespace kiln::bench::ops {
namespace {

struct Prompt {
  std::int64_t tokens;
  std::int64_t heads;
  std::int64_t size;
  bool causal;

  [[nodiscard]] std::int64_t count() const { return tokens * heads * size; }
};

struct Tensors {
  Floats q;
  Floats k;
  Floats v;
  Floats mask;  // the peers': [tokens][tokens]
};

Entrant kiln_attention(Tuner& tuner, const Prompt& prompt, const Tensors& in) {
  const Request request{"prefill_attention",
                        "f32",
                        {{"tokens", prompt.tokens},
                         {"heads", prompt.heads},
                         {"head_size", prompt.size},
                         {"causal", std::int64_t{prompt.causal}}}};
  const Prepared<PrefillAttentionSignature> attend(
      tuner.prepare(make_task(request)),
      {.tokens = prompt.tokens, .heads = prompt.heads, .head_size = prompt.size, .causal = prompt.causal});
  const Floats out(prompt.count());
  return {winner_of(attend),
          [=] { attend({prompt.tokens, in.q.data(), in.k.data(), in.v.data(), out.data()}); },
          [out] { return out.values(); }};
}

// Where kiln's element i lies for the peers.
std::int64_t by_head(const Prompt& prompt, std::int64_t i, bool transposed = false) {
  const std::int64_t token = i / prompt.size / prompt.heads;
  const std::int64_t within =
      transposed ? i % prompt.size * prompt.tokens + token : token * prompt.size + i % prompt.size;
  return i / prompt.size % prompt.heads * prompt.tokens * prompt.size + within;
}

Tensors for_peers(const Prompt& prompt, const Tensors& in) {
  Tensors out{Floats(prompt.count()), Floats(prompt.count()), Floats(prompt.count()),
              Floats(prompt.tokens * prompt.tokens)};
  for (std::int64_t i = 0; i < prompt.count(); ++i) {
    out.q.data()[by_head(prompt, i)] = in.q.data()[i] / std::sqrt(static_cast<float>(prompt.size));
    out.k.data()[by_head(prompt, i, true)] = in.k.data()[i];
    out.v.data()[by_head(prompt, i)] = in.v.data()[i];
  }
  for (std::int64_t i = 0; float& term : out.mask.span()) {
    term = i % prompt.tokens > i / prompt.tokens ? -HUGE_VALF : 0;
    ++i;
  }
  return out;
}

using Steps = std::vector<std::function<void()>>;

// For `heads` heads from `first` on.
struct Piece {
  Prompt prompt;
  Tensors in;
  Floats logits;
  Floats out;
  std::int64_t first;
  std::int64_t heads;

  [[nodiscard]] float* own(const Floats& tensor) const {
    return tensor.data() + first * prompt.tokens * prompt.size;
  }
};

onednn::Step softmax_of(const Piece& piece) {
  using namespace onednn;
  const dnnl::memory logits =
      view(f32({piece.heads * piece.prompt.tokens, piece.prompt.tokens}, Tag::ab), piece.logits.data());
  return {dnnl::softmax_forward::primitive_desc(engine(), dnnl::prop_kind::forward_inference,
                                                dnnl::algorithm::softmax_accurate, logits.get_desc(),
                                                logits.get_desc(), 1, attributes()),
          {{DNNL_ARG_SRC, logits}, {DNNL_ARG_DST, logits}}};
}

Steps onednn_steps(const Piece& piece) {
  using namespace onednn;
  const std::int64_t tokens = piece.prompt.tokens;
  const auto matrices = [&](const float* data, std::int64_t rows, std::int64_t columns) {
    return view(f32({piece.heads, rows, columns}, Tag::abc), data);
  };
  const auto product = [&](const dnnl::memory& a, const dnnl::memory& b, const dnnl::memory& c, bool masked) {
    dnnl::primitive_attr extras = attributes();
    std::map<int, dnnl::memory> arguments = {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
    if (masked) {
      const dnnl::memory mask = view(f32({1, tokens, tokens}, Tag::abc), piece.in.mask.data());
      dnnl::post_ops addition;
      addition.append_binary(dnnl::algorithm::binary_add, mask.get_desc());
      extras.set_post_ops(addition);
      arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] = mask;
    }
    return Step(dnnl::matmul::primitive_desc(engine(), a.get_desc(), b.get_desc(), c.get_desc(), extras),
                arguments);
  };
  const std::int64_t size = piece.prompt.size;
  const dnnl::memory logits = matrices(piece.logits.data(), tokens, tokens);
  return {product(matrices(piece.own(piece.in.q), tokens, size),
                  matrices(piece.own(piece.in.k), size, tokens), logits, piece.prompt.causal),
          softmax_of(piece),
          product(logits, matrices(piece.own(piece.in.v), tokens, size),
                  matrices(piece.own(piece.out), tokens, size), false)};
}

Steps openblas_steps(const Piece& piece) {
  const Prompt& p = piece.prompt;
  return {[piece, p] {
            if (p.causal) std::ranges::copy(piece.in.mask.span(), piece.logits.data());
            Gemm{p.tokens, p.tokens, p.size, false, true, 1, p.causal ? 1.0F : 0.0F}.by_openblas(
                piece.own(piece.in.q), piece.own(piece.in.k), piece.logits.data());
          },
          softmax_of(piece),
          [piece, p] {
            Gemm{p.tokens, p.size, p.tokens, false, true}.by_openblas(
                piece.logits.data(), piece.own(piece.in.v), piece.own(piece.out));
          }};
}

// With pieces of one head, each thread takes whole heads, and its logits stay in its cache.
Entrant peer_attention(const char* name, const Prompt& prompt, const Tensors& in, std::int64_t heads,
                       Steps (*steps_for)(const Piece&)) {
  const int threads = omp_get_max_threads();
  const int teams = heads == 1 ? threads : 1;
  const Floats out(prompt.count());
  std::vector<Floats> logits;
  logits.reserve(static_cast<std::size_t>(teams));
  for (int team = 0; team < teams; ++team) logits.emplace_back(heads * prompt.tokens * prompt.tokens);
  std::vector<Steps> pieces;
  omp_set_num_threads(threads / teams);
  for (std::int64_t first = 0; first < prompt.heads; first += heads)
    pieces.push_back(
        steps_for({prompt, in, logits[static_cast<std::size_t>(first % teams)], out, first, heads}));
  omp_set_num_threads(threads);
  const auto run = [pieces, teams, in, logits] {
    const auto take = [&](std::size_t piece) {
      for (const auto& step : pieces[piece]) step();
    };
    for (std::size_t piece = 0; teams == 1 && piece < pieces.size(); ++piece) take(piece);
    if (teams == 1) return;
#pragma omp parallel for schedule(static, 1) num_threads(teams)
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) take(piece);
  };
  return {name, run, [prompt, out] {
            std::vector<float> values(static_cast<std::size_t>(prompt.count()));
            for (std::int64_t i = 0; float& value : values) value = out.data()[by_head(prompt, i++)];
            return values;
          }};
}

Case attention_case(const char* group, const Prompt& prompt, std::vector<int> threads) {
  const auto enter = [prompt](Tuner& tuner) -> Lineup {
    const Tensors in{Floats::random(prompt.count(), 1), Floats::random(prompt.count(), 2),
                     Floats::random(prompt.count(), 3), Floats(0)};
    const Tensors theirs = for_peers(prompt, in);
    return {
        kiln_attention(tuner, prompt, in),
        {peer_attention("oneDNN, all heads at once", prompt, theirs, prompt.heads, onednn_steps),
         peer_attention("oneDNN, head by head", prompt, theirs, 1, onednn_steps),
         peer_attention("OpenBLAS and oneDNN's softmax, head by head", prompt, theirs, 1, openblas_steps)},
        static_cast<double>((prompt.causal ? 2 : 4) * prompt.count() * prompt.tokens)};
  };
  return {group,
          fmt::format("tokens={} heads={} head_size={}{}", prompt.tokens, prompt.heads, prompt.size,
                      prompt.causal ? " causal" : ""),
          enter, std::move(threads)};
}

}  // namespace

Cases attention_cases() {
  return {attention_case("prefill_attention", {512, 12, 64, false}, {1, 2}),
          attention_case("prefill_attention", {2048, 4, 64, false}, {1, 2}),
          attention_case("prefill_attention", {1024, 8, 128, true}, {1, 2}),
          attention_case("prefill_attention odd", {211, 3, 37, true}, {}),
          attention_case("prefill_attention odd", {67, 5, 80, false}, {})};
}

}  // namespace kiln::bench::ops
