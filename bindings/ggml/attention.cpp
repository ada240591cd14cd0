#include "bindings/ggml/attention.hpp"

#include <atomic>
#include <numeric>

#include "bindings/ggml/attention/panel.hpp"
#include "bindings/ggml/attention/token.hpp"
#include "bindings/ggml/report.hpp"

namespace kiln::ggml {
namespace {

constexpr i64 most_head_size = 1024;
constexpr i64 line_floats = 32;  // threads share no pair of cache lines

bool is_cache(const ggml_tensor& tensor) {
  return tensor.type == GGML_TYPE_F16 && tensor.nb[0] == 2 && tensor.ne[0] % 16 == 0 &&
         tensor.ne[0] <= most_head_size;
}

// A few tokens are most often of different sequences, and see different keys.
bool takes_panels(const Sizes& sizes) {
  return sizes.tokens >= 16 && 3 * sizes.tokens * sizes.group >= PanelKernel::width;
}

// How tokens and their columns are shared. A thread has a kernel's scratch, and then a state for each of its
// parts.
struct Shares {
  i64 items;
  i64 splits = 1;
  i64 scratch;
  i64 floats;

  Shares(const Sizes& sizes, int threads)
      : items(sizes.slices * sizes.kv_heads * sizes.tokens),
        scratch(takes_panels(sizes) ? PanelKernel::scratch_floats(sizes)
                                    : TokenKernel::scratch_floats(sizes)),
        floats(round_up(scratch + most_states * TokenState::floats(sizes), line_floats)) {
    if (items >= 4 * i64{threads} || sizes.columns <= 4 * block_keys) return;
    splits = least(least(threads / std::gcd(items, i64{threads}), most_states * threads / items),
                   sizes.columns / (2 * block_keys));
  }

  static constexpr i64 most_states = 8;
};

float* scratch_of(const Team& team, const Shares& shares, i64 thread) {
  return reinterpret_cast<float*>(team.workspace) + line_floats + thread * shares.floats;
}

// Threads take panels as they finish, and the latest tokens first, since those see the most.
void attend_in_panels(const ggml_tensor& node, const Sizes& sizes, const Team& team) {
  const std::atomic_ref next(*reinterpret_cast<i64*>(team.workspace));
  if (team.thread == 0) next = team.threads;
  team.wait_for_all();
  float* scratch = scratch_of(team, Shares(sizes, team.threads), team.thread);
  const i64 panels = ceil_div(sizes.tokens * sizes.group, PanelKernel::width);
  for (i64 item = team.thread; item < sizes.slices * sizes.kv_heads * panels; item = next++) {
    const Head head(node, item / panels);
    PanelKernel(head, scratch).run((panels - 1 - item % panels) * PanelKernel::width);
  }
}

void attend_by_token(const ggml_tensor& node, const Sizes& sizes, const Team& team) {
  const Shares shares(sizes, team.threads);
  const auto state_of = [&](i64 part) {
    const i64 place = part / team.threads % Shares::most_states;
    return TokenState(sizes, scratch_of(team, shares, part % team.threads) + shares.scratch +
                                 place * TokenState::floats(sizes));
  };
  const auto finish = [&](const Head& head, i64 item) {
    const TokenState state = state_of(item * shares.splits);
    for (i64 h = 0; h < sizes.group; ++h) {
      for (i64 split = 1; split < shares.splits; ++split)
        state.merge(h, state_of(item * shares.splits + split));
      head.store_result(item % sizes.tokens * sizes.group + h, state.sums(h), state.maximum(h),
                        state.total(h));
    }
  };
  for (i64 part = team.thread; part < shares.items * shares.splits; part += team.threads) {
    const i64 item = part / shares.splits;
    const Head head(node, item / sizes.tokens);
    TokenKernel(head, scratch_of(team, shares, team.thread))
        .run(item % sizes.tokens, part % shares.splits, shares.splits, state_of(part));
    if (shares.splits == 1) finish(head, item);
  }
  if (shares.splits == 1) return;
  team.wait_for_all();
  for (i64 item = team.thread; item < shares.items; item += team.threads)
    finish(Head(node, item / sizes.tokens), item);
}

}  // namespace

bool is_attention(const ggml_tensor& node) {
  if (node.op != GGML_OP_FLASH_ATTN_EXT || ggml_is_empty(&node) || !ggml_is_contiguous(&node)) return false;
  const ggml_tensor& q = *node.src[0];
  const ggml_tensor& k = *node.src[1];
  const ggml_tensor& v = *node.src[2];
  const ggml_tensor* mask = node.src[3];
  const bool is_plain =
      node.op_params[1] == 0 && node.op_params[2] == 0;  // no ALiBi, and no cap on the logits
  return is_plain && q.type == GGML_TYPE_F32 && q.nb[0] == 4 && node.type == GGML_TYPE_F32 && is_cache(k) &&
         is_cache(v) && k.ne[2] == v.ne[2] && q.ne[2] % k.ne[2] == 0 && node.src[6] == nullptr &&
         (mask == nullptr || (mask->type == GGML_TYPE_F16 && mask->nb[0] == 2 && mask->ne[2] == 1));
}

// It is also enough for ggml's reference code, which may get the node after all.
std::size_t attention_workspace(const ggml_tensor& node, int threads) {
  return sizeof(float) * (line_floats + threads * Shares(Sizes(node), threads).floats);
}

void attend(const ggml_tensor& node, const Team& team) {
  const Sizes sizes(node);
  if (takes_panels(sizes)) {
    attend_in_panels(node, sizes, team);
  } else {
    attend_by_token(node, sizes, team);
  }
  if (team.thread == 0) ++counts().attentions;
}

}  // namespace kiln::ggml
