// The part of prefill_attention that depends on no element type and needs no library: what its kernels build
// on.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include "kernel_templates/common/prefill_attention.hpp"
#include "kiln/operations/checks.hpp"
#include "kiln/policy/reflect.hpp"

namespace kiln {

struct PrefillAttentionSignature {
  using Signature = PrefillAttentionSignature;
  using Problem = PrefillAttentionProblem;
  using Args = PrefillAttentionArgs;

  static constexpr std::string_view name = "prefill_attention";
  static constexpr int call_version = 1;  // raise it with any change to Args or Problem

  static constexpr Member<&Problem::tokens> extent{};
  static constexpr auto shape =
      members<&Problem::heads, &Problem::head_size, &Problem::kv_heads, &Problem::batch>;
  static constexpr auto settings = members<&Problem::causal, &Problem::precision>;

  static constexpr std::int64_t max_head_size = 512;

  static constexpr std::int64_t extent_of(const Args& args) { return args.tokens; }
  static constexpr Precision precision_of(const Problem& problem) { return problem.precision; }

  static void check_shape(const Problem& problem, std::string_view /*quant*/, int /*block_weights*/) {
    checks.range("tokens", problem.tokens);
    checks.size("heads", problem.heads, 0);
    checks.size("head_size", problem.head_size, 0, max_head_size);
    checks.size("kv_heads", problem.kv_heads, 0);
    checks.size("batch", problem.batch, 0);
    if (problem.kv_heads != 0) checks.multiple_of("heads", problem.heads, "kv_heads", problem.kv_heads);
    checks.elements("q", {problem.batch, problem.tokens.max, problem.heads, problem.head_size});
  }

  // Refuses, before the launch, arguments that would fault. An empty tensor may be null.
  static void check(const Problem& problem, const Args& args, DeviceKind kind) {
    const std::int64_t width = problem.heads * problem.head_size;
    if (width == 0 || problem.batch == 0) return;
    checks.weights("q", args.q, kind);
    checks.weights("k", args.k, kind);
    checks.weights("v", args.v, kind);
    checks.weights("out", args.out, kind);
    checks.aligned("lengths", args.lengths, 4);
    checks.stride("q", args.q_stride, "heads * head_size", width);
    checks.stride("kv", args.kv_stride, "kv_heads * head_size",
                  prefill::kv_heads_of(problem) * problem.head_size);
    checks.stride("out", args.out_stride, "heads * head_size", width);
    if (args.out == args.k || args.out == args.v || args.out == args.q)
      checks.refuse("out cannot be q, k or v");
    if (!std::isfinite(args.scale)) checks.refuse("scale must be finite");
  }

 private:
  static constexpr detail::Checks checks{name};
};

}  // namespace kiln
