// attention's cost and test data.
#include "kiln/operations/attention.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "jit/operations/attention_reference.hpp"
#include "jit/operations/test_cache.hpp"
#include "jit/operations/test_data.hpp"

namespace kiln::detail {
namespace {

using Order = CachePlan::Order;

constexpr std::int64_t period = 251;  // of the tokens: a prime, so no tile hides behind it
constexpr std::int64_t most_values = std::int64_t{1} << 28;  // of K or V, unless one sequence needs more
constexpr std::size_t checked_sequences = 6;
constexpr std::size_t checked_heads = 64;
constexpr float key_level = 8;

constexpr std::size_t attention_at(std::size_t in_args) { return offsetof(AttentionCall, args) + in_args; }
constexpr std::size_t cache_at = attention_at(offsetof(AttentionArgs, cache));

struct AttentionRecipe {
  const char* name;
  std::vector<std::int32_t> lengths;
  bool skewed = false;  // odd strides and unaligned pointers
  bool large = false;   // logits near 10,000 or -10,000
  float scale = 0;
  float soft_cap = 0;
};

// One period of tokens, each with all its KV heads.
class TokenPool {
 public:
  // Each value is `level` plus noise.
  TokenPool(const Format& format, const AttentionProblem& problem, float level, float noise, Random& random)
      : format_(format),
        problem_(problem),
        values_(static_cast<std::size_t>(period * problem.kv_heads * problem.head_size)) {
    for (float& value : values_) value = level + noise * random.bell();
    bytes_ = encode_rows(format, values_);
  }

  [[nodiscard]] std::span<const float> row(std::int64_t slot, std::int64_t head) const {
    return {values_.data() + index(slot, head), static_cast<std::size_t>(problem_.head_size)};
  }

  // Every slot is filled.
  [[nodiscard]] Array full(std::string name, std::size_t pointer, const CachePlan& plan) const {
    return {std::move(name), pointer, stored_bytes(format_, plan.values(Order::by_token)), bytes_};
  }

  // NaN everywhere but in the tokens that count.
  [[nodiscard]] Array sparse(std::string name, std::size_t pointer, const CachePlan& plan, Order order,
                             std::span<const attention::Tokens> visible) const {
    Bytes bytes(stored_bytes(format_, plan.values(order)), std::byte{0xFF});
    for (std::int64_t sequence = 0; const attention::Tokens tokens : visible) {
      for (std::int64_t token = tokens.begin; token < tokens.end; ++token) {
        for (std::int64_t head = 0; head < problem_.kv_heads; ++head) {
          std::copy_n(&bytes_[stored_bytes(format_, index(plan.slot(sequence, token), head))],
                      stored_bytes(format_, problem_.head_size),
                      &bytes[stored_bytes(format_, plan.index(order, sequence, token, head))]);
        }
      }
      ++sequence;
    }
    return {std::move(name), pointer, bytes.size(), std::move(bytes)};
  }

 private:
  [[nodiscard]] std::int64_t index(std::int64_t slot, std::int64_t head) const {
    return (slot % period * problem_.kv_heads + head) * problem_.head_size;
  }

  Format format_;
  AttentionProblem problem_;
  std::vector<float> values_;
  Bytes bytes_;
};

class AttentionCases {
 public:
  AttentionCases(const Format& format, const AttentionProblem& problem, Random& random)
      : problem_(problem),
        random_(random),
        keys_(format, problem, 0, 1, random),
        large_keys_(format, problem, key_level, 0.02F, random),
        values_(format, problem, 0.1F, 1, random) {}

  // The first case reads the workload's weights. Each later one has a small cache of its own.
  void add(Workload& workload, const AttentionRecipe& recipe) {
    const std::int64_t m = std::ssize(recipe.lengths);
    const std::vector<attention::Tokens> visible = visible_in(recipe);
    const bool first = workload.cases.empty();
    const std::int64_t longest = std::ranges::max(visible, {}, &attention::Tokens::end).end;
    const CachePlan plan({problem_.kv_heads, problem_.head_size, problem_.context, problem_.page_size}, m,
                         longest + (first ? 0 : 2), most_values, random_);
    const Order order = recipe.skewed ? Order::by_head : Order::by_token;
    const std::int64_t width = problem_.heads * problem_.head_size;
    const AttentionCall call{{},
                             {.m = m,
                              .cache = plan.description(order),
                              .q_stride = recipe.skewed ? width + 1 : 0,
                              .out_stride = recipe.skewed ? width + 3 : 0,
                              .scale = recipe.scale,
                              .soft_cap = recipe.soft_cap},
                             problem_};
    Case made{fmt::format("{}, m={}", recipe.name, m), m, bytes_of_object(call), {}, {}};

    const TokenPool& keys = recipe.large ? large_keys_ : keys_;
    const std::size_t k = cache_at + offsetof(KvCache, k);
    const std::size_t v = cache_at + offsetof(KvCache, v);
    if (first) {
      workload.weights = {keys.full("cache.k", k, plan), values_.full("cache.v", v, plan)};
    } else {
      made.inputs = {keys.sparse("cache.k", k, plan, order, visible),
                     values_.sparse("cache.v", v, plan, Order::by_token, visible)};
    }
    plan.add_pages(made, cache_at);
    made.inputs.push_back(
        array_of("lengths", attention_at(offsetof(AttentionArgs, lengths)), recipe.lengths));
    const std::int64_t q_stride = std::max(call.args.q_stride, width);
    const Array& q = made.inputs.emplace_back(queries(recipe, q_stride));

    Output& out = made.outputs.emplace_back(
        output_matrix("out", attention_at(offsetof(AttentionArgs, out)), problem_.out_type, m, width,
                      std::max(call.args.out_stride, width), recipe.skewed));
    for (const std::int64_t sequence : sample_indices(m, checked_sequences, random_)) {
      std::vector<double> counts(period);
      const attention::Tokens tokens = visible[static_cast<std::size_t>(sequence)];
      for (std::int64_t token = tokens.begin; token < tokens.end; ++token)
        ++counts[static_cast<std::size_t>(plan.slot(sequence, token) % period)];
      expect(out, recipe, counts,
             &q.pattern[static_cast<std::size_t>(sequence * q_stride * bytes_of(problem_.q_type))], sequence);
    }
    out.slack =
        2.5 + 24 / static_cast<double>(problem_.heads);  // a head's values share the errors of its logits
    workload.cases.push_back(std::move(made));
  }

 private:
  [[nodiscard]] std::vector<attention::Tokens> visible_in(const AttentionRecipe& recipe) const {
    std::vector<attention::Tokens> visible;
    visible.reserve(recipe.lengths.size());
    const auto window = static_cast<int>(problem_.window);
    for (const int length : recipe.lengths) {
      const int end = std::clamp(length, 0, static_cast<int>(problem_.context));
      visible.push_back({window != 0 && end > window ? end - window : 0, end});
    }
    return visible;
  }

  Array queries(const AttentionRecipe& recipe, std::int64_t stride) {
    const std::int64_t m = std::ssize(recipe.lengths);
    const std::int64_t size = problem_.head_size;
    const TestMatrix q(problem_.q_type, m, problem_.heads * size, TestMatrix::Values::typical, 1.5F, random_);
    Array array = q.array("q", attention_at(offsetof(AttentionArgs, q)), stride, recipe.skewed);
    const float level = 1e4F / (key_level * std::sqrt(static_cast<float>(size)));
    for (std::int64_t head = 0; recipe.large && head < m * problem_.heads; ++head) {
      for (std::int64_t i = 0; i < size; ++i)
        store_element(problem_.q_type, array.pattern.data(), head * size + i,
                      (head % 2 == 0 ? level : -level) + random_.bell());
    }
    return array;
  }

  // `counts` says how often the sequence sees each token of the period.
  void expect(Output& out, const AttentionRecipe& recipe, const std::vector<double>& counts,
              const std::byte* queries, std::int64_t sequence) {
    const std::int64_t size = problem_.head_size;
    const double scale = recipe.scale != 0 ? recipe.scale : 1 / std::sqrt(static_cast<double>(size));
    for (const std::int64_t head : sample_indices(problem_.heads, checked_heads, random_)) {
      const std::int64_t kv_head = head * problem_.kv_heads / problem_.heads;
      std::vector<RepeatedToken> tokens;
      for (std::int64_t slot = 0; const double count : counts) {
        if (count > 0)
          tokens.push_back(
              {(recipe.large ? large_keys_ : keys_).row(slot, kv_head), values_.row(slot, kv_head), count});
        ++slot;
      }
      std::vector<float> q(static_cast<std::size_t>(size));
      for (std::int64_t i = head * size; float& value : q)
        value = load_element(problem_.q_type, queries, i++);
      std::int64_t index = sequence * out.stride + head * size;
      for (const Estimate& estimate : attention_reference(q, tokens, scale, recipe.soft_cap))
        out.expected.push_back(estimate.stored(index++, problem_.out_type));
    }
  }

  AttentionProblem problem_;
  Random& random_;
  TokenPool keys_;
  TokenPool large_keys_;
  TokenPool values_;
};

}  // namespace

Workload attention_workload(const Format& format, const AttentionProblem& problem, std::int64_t m,
                            std::uint64_t seed) {
  const auto first_of = [&](std::vector<std::int32_t> lengths) {
    lengths.resize(std::min(lengths.size(), static_cast<std::size_t>(m)));
    return lengths;
  };
  // A little more than a window holds. If that is past the context, it is clamped.
  const auto full = static_cast<std::int32_t>(attention::most_tokens(problem) + 37);
  Random random(seed);
  AttentionCases maker(format, problem, random);
  Workload workload;
  for (const AttentionRecipe& recipe : {
           AttentionRecipe{.name = "full contexts",
                           .lengths = std::vector(static_cast<std::size_t>(m), full)},
           AttentionRecipe{.name = "unequal lengths, odd strides and a soft cap",
                           .lengths = first_of({291, 0, 33, 1, 128}),
                           .skewed = true,
                           .scale = 0.3F,
                           .soft_cap = 5},
           AttentionRecipe{.name = "logits near 10,000", .lengths = first_of({97, 2}), .large = true},
           AttentionRecipe{.name = "one token", .lengths = first_of({1, -3})},
           AttentionRecipe{.name = "no token", .lengths = first_of({0, 17})},
       }) {
    maker.add(workload, recipe);
  }
  return workload;
}

Cost attention_cost(const Format& format, const AttentionProblem& problem, std::int64_t m) {
  const auto tokens = static_cast<double>(m * attention::most_tokens(problem));
  const auto width = static_cast<double>(problem.heads * problem.head_size);
  const std::int64_t token_values = problem.kv_heads * problem.head_size;
  const double token_bytes = 2 * static_cast<double>(stored_bytes(format, token_values));
  const double others =
      static_cast<double>(m) * width * (bytes_of(problem.q_type) + bytes_of(problem.out_type));
  const std::int64_t most_held = most_values / token_values + attention::most_tokens(problem);
  return {tokens * token_bytes + others, 4 * tokens * width,
          std::min(tokens, static_cast<double>(most_held)) * token_bytes + 3 * others};
}

}  // namespace kiln::detail
