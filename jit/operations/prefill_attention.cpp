// prefill_attention's cost and reference.
#include "kiln/operations/prefill_attention.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "jit/operations/attention_reference.hpp"
#include "jit/operations/test_data.hpp"

namespace kiln::detail {
namespace {

using namespace prefill;

constexpr std::int64_t checked_products = 1'500'000;  // of a query's value and a key's, in each case
constexpr float prefill_key_level = 8;

constexpr std::size_t prefill_at(std::size_t in_args) {
  return offsetof(PrefillAttentionCall, args) + in_args;
}

struct PrefillRecipe {
  const char* name;
  std::int64_t tokens;
  std::vector<std::int32_t> lengths = {};  // repeated over the batch; none for whole prompts
  bool skewed = false;                     // odd strides
  bool large = false;                      // logits near 10,000 or -10,000
  float scale = 0;
};

// One of q, k and v, with NaN wherever nothing may be read.
class Tensor {
 public:
  template <class ValueOf>
  Tensor(Element element, const PrefillAttentionProblem& problem, const PrefillAttentionArgs& args,
         Heads heads, std::int64_t head_count, ValueOf value_of)
      : element_(element), heads_(heads), size_(problem.head_size) {
    const std::int64_t width = head_count * size_;
    bytes_.assign(
        output_matrix({}, 0, element, problem.batch * args.tokens, width, heads.token, false).array.bytes,
        std::byte{0xFF});
    for (std::int64_t prompt = 0; prompt < problem.batch && width != 0; ++prompt) {
      for (std::int64_t token = 0; token < length_of(args, prompt); ++token) {
        for (std::int64_t i = 0; i < width; ++i)
          store_element(element, bytes_.data(), heads.at(prompt, token, 0) + i, value_of(i / size_));
      }
    }
  }

  // One head of the first `tokens` tokens from `token` on.
  [[nodiscard]] std::vector<float> values(std::int64_t prompt, std::int64_t head, std::int64_t token,
                                          std::int64_t tokens) const {
    std::vector<float> values;
    for (std::int64_t t = token; t < token + tokens; ++t) {
      for (std::int64_t i = 0; i < size_; ++i)
        values.push_back(load_element(element_, bytes_.data(), heads_.at(prompt, t, head) + i));
    }
    return values;
  }

  [[nodiscard]] Array array(std::string name, std::size_t in_args) const {
    return {std::move(name), prefill_at(in_args), bytes_.size(), bytes_};
  }

 private:
  Element element_;
  Heads heads_;
  std::int64_t size_;
  Bytes bytes_;
};

struct Tensors {
  Tensor q;
  Tensor k;
  Tensor v;
};

Tensors make_tensors(Element element, const PrefillAttentionProblem& problem,
                     const PrefillAttentionArgs& args, bool large, Random& random) {
  const float level = 1e4F / (prefill_key_level * std::sqrt(static_cast<float>(problem.head_size)));
  const auto query = [&](std::int64_t head) {
    return 1.5F * random.bell() + (!large ? 0 : head % 2 == 0 ? level : -level);
  };
  const auto key = [&](std::int64_t /*head*/) {
    return large ? prefill_key_level + 0.02F * random.bell() : random.bell();
  };
  const auto value = [&](std::int64_t /*head*/) { return 0.1F + random.bell(); };
  return {{element, problem, args, q_heads(problem, args), problem.heads, query},
          {element, problem, args, kv_heads(problem, args), kv_heads_of(problem), key},
          {element, problem, args, kv_heads(problem, args), kv_heads_of(problem), value}};
}

// Adds what some tokens of one head must come to.
void expect(const PrefillAttentionProblem& problem, const PrefillAttentionArgs& args, const Tensors& tensors,
            std::int64_t prompt, std::int64_t head, const std::vector<std::int64_t>& checked, Output& out) {
  const auto size = static_cast<std::size_t>(problem.head_size);
  const std::int64_t length = length_of(args, prompt);
  const std::vector<float> keys = tensors.k.values(prompt, head / group_of(problem), 0, length);
  const std::vector<float> values = tensors.v.values(prompt, head / group_of(problem), 0, length);
  std::vector<RepeatedToken> tokens;
  for (std::size_t at = 0; at < keys.size(); at += size)
    tokens.push_back({{&keys[at], size}, {&values[at], size}, 1});
  const double scale = args.scale != 0 ? args.scale : 1 / std::sqrt(static_cast<double>(size));
  for (const std::int64_t token : checked) {
    const std::int64_t seen = token >= length ? 0 : problem.causal ? token + 1 : length;
    std::int64_t index = out_heads(problem, args).at(prompt, token, head);
    for (const Estimate& estimate :
         attention_reference(tensors.q.values(prompt, head, token, 1),
                             {tokens.data(), static_cast<std::size_t>(seen)}, scale, 0))
      out.expected.push_back(estimate.stored(index++, out.element));
  }
}

Case prefill_case(Element element, const PrefillAttentionProblem& problem, const PrefillRecipe& recipe,
                  Random& random) {
  const std::int64_t width = problem.heads * problem.head_size;
  PrefillAttentionArgs args{.tokens = recipe.tokens, .scale = recipe.scale};
  if (recipe.skewed) {
    args.q_stride = width + 1;
    args.kv_stride = kv_heads_of(problem) * problem.head_size + 5;
    args.out_stride = width + 3;
  }
  Case made{fmt::format("{}, tokens={}", recipe.name, args.tokens),
            args.tokens,
            bytes_of_object(PrefillAttentionCall{{}, args, problem}),
            {},
            {}};
  std::vector<std::int32_t> lengths;
  if (!recipe.lengths.empty()) {
    for (std::size_t i = 0; std::cmp_less(i, problem.batch); ++i)
      lengths.push_back(recipe.lengths[i % recipe.lengths.size()]);
    const auto bytes = std::as_bytes(std::span(lengths));
    made.inputs.push_back({"lengths",
                           prefill_at(offsetof(PrefillAttentionArgs, lengths)),
                           bytes.size(),
                           {bytes.begin(), bytes.end()}});
    args.lengths = lengths.data();
  }
  const Tensors tensors = make_tensors(element, problem, args, recipe.large, random);
  made.inputs.push_back(tensors.q.array("q", offsetof(PrefillAttentionArgs, q)));
  made.inputs.push_back(tensors.k.array("k", offsetof(PrefillAttentionArgs, k)));
  made.inputs.push_back(tensors.v.array("v", offsetof(PrefillAttentionArgs, v)));

  Output& out = made.outputs.emplace_back(
      output_matrix("out", prefill_at(offsetof(PrefillAttentionArgs, out)), element,
                    problem.batch * args.tokens, width, out_heads(problem, args).token, false));
  if (out.array.bytes == 0) return made;
  const std::vector<std::int64_t> prompts = sample_indices(problem.batch, 3, random);
  const std::vector<std::int64_t> heads = sample_indices(problem.heads, 6, random);
  const std::int64_t per_token = std::ssize(prompts) * std::ssize(heads) * args.tokens * problem.head_size;
  const auto tokens = static_cast<std::size_t>(std::max<std::int64_t>(checked_products / per_token, 5));
  for (const std::int64_t prompt : prompts) {
    for (const std::int64_t head : heads)
      expect(problem, args, tensors, prompt, head, sample_indices(args.tokens, tokens, random), out);
  }
  // A head's values share the errors of its logits.
  out.slack = 2.5 + 24 / static_cast<double>(heads.size());
  return made;
}

}  // namespace

Workload prefill_attention_workload(Element element, const PrefillAttentionProblem& problem,
                                    std::int64_t tokens, std::uint64_t seed) {
  const auto few = static_cast<std::int32_t>(std::clamp<std::int64_t>(tokens - 1, 1, 150));
  Random random(seed);
  Workload workload;
  for (const PrefillRecipe& recipe : {
           PrefillRecipe{.name = "whole prompts", .tokens = tokens},
           PrefillRecipe{.name = "unequal lengths, odd strides and a negative scale",
                         .tokens = few,
                         .lengths = {few - few / 3, 1, few + 9},
                         .skewed = true,
                         .scale = -0.3F},
           PrefillRecipe{.name = "logits near 10,000", .tokens = std::min(few, 70), .large = true},
           PrefillRecipe{.name = "an empty prompt", .tokens = std::min(few, 5), .lengths = {0, 2, -3}},
       }) {
    workload.cases.push_back(prefill_case(element, problem, recipe, random));
  }
  return workload;
}

Cost prefill_attention_cost(Element element, const PrefillAttentionProblem& problem, std::int64_t tokens) {
  const auto head_values = static_cast<double>(problem.batch * tokens * problem.head_size);
  const double bytes =
      2 * head_values * static_cast<double>(problem.heads + kv_heads_of(problem)) * bytes_of(element);
  const double seen = problem.causal ? static_cast<double>(tokens + 1) / 2 : static_cast<double>(tokens);
  return {bytes, 4 * head_values * static_cast<double>(problem.heads) * seen};
}

}  // namespace kiln::detail
