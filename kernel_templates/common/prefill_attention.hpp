// Attention over whole prompts: for every token and head, out = softmax(scale * q K^T) V.
#pragma once

#include "kernel_templates/common/element.hpp"
#include "kernel_templates/common/parts.hpp"

namespace kiln {

struct PrefillAttentionProblem {
  Range tokens = {};  // of each prompt
  i64 heads = 0;
  i64 head_size = 0;
  i64 kv_heads = 0;  // query head h reads KV head h / (heads / kv_heads); 0 means as many as `heads`
  i64 batch = 1;
  bool causal = true;  // a token sees itself and those before it; else it sees all
  // With F16 tensors, f16 lets a kernel round the softmax's weights. F32 ones are exact whatever it says.
  Precision precision = Precision::f16;
};

// q, k, v and out are all of the operation's type.
struct PrefillAttentionArgs {
  i64 tokens = 1;
  const void* q = nullptr;  // [batch][tokens][heads][head_size]
  const void* k = nullptr;  // [batch][tokens][kv_heads][head_size]
  const void* v = nullptr;  // like k
  void* out = nullptr;      // like q
  // Optional: [batch], in device memory, clamped to 0 and `tokens`. Tokens past a prompt's length may hold
  // anything, are seen by none, and get zeros.
  const i32* lengths = nullptr;
  i64 q_stride = 0;   // elements from one token to the next; 0 means heads * head_size
  i64 kv_stride = 0;  // 0 means kv_heads * head_size
  i64 out_stride = 0;
  float scale = 0;  // 0 means 1 / sqrt(head_size)
};

using PrefillAttentionCall = Call<PrefillAttentionArgs, PrefillAttentionProblem>;

namespace prefill {

KILN_INLINE constexpr i64 kv_heads_of(const PrefillAttentionProblem& problem) {
  return problem.kv_heads != 0 ? problem.kv_heads : problem.heads;
}

// Query heads for each KV head.
KILN_INLINE constexpr i64 group_of(const PrefillAttentionProblem& problem) {
  return problem.heads == 0 ? 1 : problem.heads / kv_heads_of(problem);
}

KILN_INLINE i64 length_of(const PrefillAttentionArgs& args, i64 prompt) {
  return args.lengths == nullptr ? args.tokens : least(most<i64>(args.lengths[prompt], 0), args.tokens);
}

// Where a tensor's heads start.
struct Heads {
  i64 prompt;
  i64 token;
  i64 head;

  [[nodiscard]] KILN_INLINE constexpr i64 at(i64 p, i64 t, i64 h) const {
    return p * prompt + t * token + h * head;
  }
};

KILN_INLINE constexpr Heads heads_at(i64 tokens, i64 stride, i64 heads, i64 head_size) {
  const i64 token = stride_or(stride, heads * head_size);
  return {tokens * token, token, head_size};
}

KILN_INLINE constexpr Heads q_heads(const PrefillAttentionProblem& p, const PrefillAttentionArgs& args) {
  return heads_at(args.tokens, args.q_stride, p.heads, p.head_size);
}

KILN_INLINE constexpr Heads kv_heads(const PrefillAttentionProblem& p, const PrefillAttentionArgs& args) {
  return heads_at(args.tokens, args.kv_stride, kv_heads_of(p), p.head_size);
}

KILN_INLINE constexpr Heads out_heads(const PrefillAttentionProblem& p, const PrefillAttentionArgs& args) {
  return heads_at(args.tokens, args.out_stride, p.heads, p.head_size);
}

// Times this, a dot product of q and k is a logit in base 2. It is negative if the scale is.
KILN_INLINE float logit_factor(const PrefillAttentionProblem& problem, const PrefillAttentionArgs& args) {
#if defined(__CUDA_ARCH__)
  const float root = sqrtf(static_cast<float>(problem.head_size));
#else
  const float root = __builtin_sqrtf(static_cast<float>(problem.head_size));
#endif
  return (args.scale != 0 ? args.scale : 1 / root) * 1.44269504089F;
}

}  // namespace prefill
}  // namespace kiln
