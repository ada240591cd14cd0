// rope_append's cost, test data and reference.
#include "kiln/operations/rope_append.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "jit/operations/dot_reference.hpp"
#include "jit/operations/test_cache.hpp"
#include "jit/operations/test_data.hpp"

namespace kiln::detail {
namespace {

using Order = CachePlan::Order;
using Args = RopeAppendArgs;

constexpr std::int64_t no_overlap = std::int64_t{1} << 60;
constexpr std::size_t checked_queries = 16;

constexpr std::size_t append_at(std::size_t in_args) { return offsetof(RopeAppendCall, args) + in_args; }
constexpr std::size_t appended_cache_at = append_at(offsetof(Args, cache));

struct AppendRecipe {
  const char* name;
  std::int64_t m;
  TestMatrix::Values values;
  bool scattered;  // in place, with slots, sequences, odd strides and far positions
};

// Where each token is, and where it goes.
struct Places {
  std::vector<std::int32_t> positions;
  std::vector<std::int32_t> slots;
  std::vector<std::int32_t> sequences;
  std::int64_t room;  // tokens of each sequence that the cache holds
};

// Scattered tokens go to two sequences, as in a prefill. Those after the first include each kind of padding.
Places places_for(const RopeAppendProblem& problem, const AppendRecipe& recipe, Random& random) {
  Places places{.room = std::min<std::int64_t>(problem.context, recipe.scattered ? 41 : 3)};
  for (std::int32_t token = 0; token < recipe.m; ++token) {
    if (!recipe.scattered) {
      places.slots.push_back(
          places.positions.emplace_back(static_cast<std::int32_t>((token + 2) % places.room)));
      places.sequences.push_back(token);
      continue;
    }
    places.positions.push_back(131071 - (token == 0 ? 0 : static_cast<std::int32_t>(random.below(131072))));
    const std::int64_t slot = token == 5 ? problem.context : places.room - 1 - token / 2 * 3;
    places.slots.push_back(token == 2 ? -1 : static_cast<std::int32_t>(slot));
    places.sequences.push_back(token == 6 ? -1 : 1 - token % 2);
  }
  return places;
}

class AppendCases {
 public:
  AppendCases(const Format& format, const RopeAppendProblem& problem, const AppendRecipe& recipe,
              Random& random)
      : format_(format),
        problem_(problem),
        recipe_(recipe),
        random_(random),
        places_(places_for(problem, recipe, random)),
        plan_({problem.kv_heads, problem.head_size, problem.context, problem.page_size},
              recipe.scattered ? 2 : recipe.m, places_.room, no_overlap, random),
        magnitude_(recipe.scattered ? 1.125F : 1),
        frequencies_(static_cast<std::size_t>(rope::rotary_of(problem) / 2)) {
    for (double pair = 0; float& frequency : frequencies_)
      frequency = static_cast<float>(std::pow(500000.0, -pair++ / static_cast<double>(frequencies_.size())));
  }

  Case make() {
    const Order order = recipe_.scattered ? Order::by_head : Order::by_token;
    RopeAppendCall call{
        {}, {.m = recipe_.m, .cache = plan_.description(order), .magnitude = magnitude_}, problem_};
    if (recipe_.scattered) {
      call.args.q_stride = width(problem_.heads) + 1;
      call.args.k_stride = width(problem_.kv_heads) + 3;
      call.args.v_stride = width(problem_.kv_heads) + 5;
    }
    Case made{fmt::format("{}, m={}", recipe_.name, recipe_.m), recipe_.m, bytes_of_object(call), {}, {}};
    plan_.add_pages(made, appended_cache_at);
    made.inputs.push_back(array_of("frequencies", append_at(offsetof(Args, frequencies)), frequencies_));
    made.inputs.push_back(array_of("positions", append_at(offsetof(Args, positions)), places_.positions));
    if (recipe_.scattered) {
      made.inputs.push_back(array_of("slots", append_at(offsetof(Args, slots)), places_.slots));
      made.inputs.push_back(array_of("sequences", append_at(offsetof(Args, sequences)), places_.sequences));
    }
    add_queries(made, call.args.q_stride);
    add_cached(made, "k", offsetof(Args, k), offsetof(KvCache, k), call.args.k_stride, order);
    add_cached(made, "v", offsetof(Args, v), offsetof(KvCache, v), call.args.v_stride, Order::by_token);
    return made;
  }

 private:
  [[nodiscard]] std::int64_t width(std::int64_t heads) const { return heads * problem_.head_size; }

  // Extreme values pass an F16 cache's limit, unless they are F16 themselves.
  TestMatrix matrix(std::int64_t heads) {
    return {
        problem_.x_type, recipe_.m, width(heads), recipe_.values, problem_.x_type == Element::f16 ? 0.5F : 1,
        random_};
  }

  // One token's heads, turned or as they are.
  [[nodiscard]] std::vector<Estimate> turned(std::span<const float> x, std::int64_t token, bool turns) const {
    std::vector<Estimate> out(x.size());
    std::ranges::transform(x, out.begin(), [](float value) { return Estimate{value}; });
    const bool neox = problem_.pairs == RopePairs::neox;
    for (std::size_t pair = 0; turns && pair < frequencies_.size(); ++pair) {
      const double angle =
          places_.positions[static_cast<std::size_t>(token)] * static_cast<double>(frequencies_[pair]);
      const double cos = magnitude_ * std::cos(angle);
      const double sin = magnitude_ * std::sin(angle);
      for (std::size_t a = neox ? pair : 2 * pair; a < x.size();
           a += static_cast<std::size_t>(problem_.head_size)) {
        const std::size_t b = a + (neox ? frequencies_.size() : 1);
        out[a].value = x[a] * cos - x[b] * sin;
        out[b].value = x[b] * cos + x[a] * sin;
        out[a].variance.fill(std::pow(0x1p-24 * (std::abs(x[a]) + std::abs(x[b])), 2));
        out[b].variance = out[a].variance;
      }
    }
    return out;
  }

  void add_queries(Case& made, std::int64_t given_stride) {
    const TestMatrix q = matrix(problem_.heads);
    const std::int64_t stride = std::max(given_stride, width(problem_.heads));
    Array source = q.array("q", append_at(offsetof(Args, q)), stride, recipe_.scattered);
    Output out = output_matrix("q_out", append_at(offsetof(Args, q_out)), problem_.x_type, recipe_.m,
                               width(problem_.heads), stride, false);
    (recipe_.scattered ? out.array : made.inputs.emplace_back()) = std::move(source);
    for (const std::int64_t token : sample_indices(recipe_.m, checked_queries, random_)) {
      for (std::int64_t index = token * stride; const Estimate& estimate : turned(q.row(token), token, true))
        out.expected.push_back(estimate.stored(index++, problem_.x_type));
    }
    out.slack = 2.5 + 24 / static_cast<double>(problem_.heads);
    made.outputs.push_back(std::move(out));
  }

  void add_cached(Case& made, const std::string& name, std::size_t in_args, std::size_t in_cache,
                  std::int64_t stride, Order order) {
    const TestMatrix x = matrix(problem_.kv_heads);
    made.inputs.push_back(
        x.array(name, append_at(in_args), std::max(stride, width(problem_.kv_heads)), recipe_.scattered));
    Output out{
        .array = {"cache." + name, appended_cache_at + in_cache, stored_bytes(format_, plan_.values(order))},
        .scattered_type = format_.gguf_type};
    for (std::size_t token = 0; token < places_.slots.size(); ++token) {
      const std::int64_t slot = places_.slots[token];
      const std::int64_t sequence = places_.sequences[token];
      if (slot < 0 || slot >= problem_.context || sequence < 0) continue;
      const auto row = static_cast<std::int64_t>(token);
      std::vector<Estimate> values = turned(x.row(row), row, name == "k");
      for (std::int64_t i = 0; i < std::ssize(values); i += format_.block_weights) {
        expect_block(out, {values.data() + i, static_cast<std::size_t>(format_.block_weights)},
                     plan_.index(order, sequence, slot, i / problem_.head_size) + i % problem_.head_size);
      }
    }
    // Cutting off in place of rounding would cost 4. Equal values round alike, and cost at most 3.
    out.slack = recipe_.values == TestMatrix::Values::typical && out.expected.size() >= 64 ? 2 : 3.5;
    made.outputs.push_back(std::move(out));
  }

  void expect_block(Output& out, std::span<Estimate> block, std::int64_t index) const {
    double largest = 0;
    for (const Estimate& estimate : block) largest = std::max(largest, std::abs(estimate.value));
    for (Estimate& estimate : block) {
      if (format_.element == Element::f16) estimate.value = std::clamp(estimate.value, -65504.0, 65504.0);
      // A code is within half a step, and the step is itself an F16.
      const double variance =
          std::pow(largest / 127, 2) / 12 + std::pow(0x1p-11 * estimate.value + 127 * 0x1p-25, 2) / 3;
      for (double& each : estimate.variance) each += format_.element ? 0 : variance;
      out.expected.push_back(estimate.stored(index++, format_.element.value_or(Element::f32)));
    }
  }

  Format format_;
  RopeAppendProblem problem_;
  AppendRecipe recipe_;
  Random& random_;
  Places places_;
  CachePlan plan_;
  float magnitude_;
  std::vector<float> frequencies_;
};

}  // namespace

Workload rope_append_workload(const Format& format, const RopeAppendProblem& problem, std::int64_t m,
                              std::uint64_t seed) {
  Random random(seed);
  Workload workload;
  for (const AppendRecipe& recipe : {
           AppendRecipe{"typical values", m, TestMatrix::Values::typical, false},
           AppendRecipe{"extreme values", std::min<std::int64_t>(m, 3), TestMatrix::Values::extreme, false},
           AppendRecipe{"far positions, in place", std::min<std::int64_t>(m, 9), TestMatrix::Values::typical,
                        true},
       }) {
    workload.cases.push_back(AppendCases(format, problem, recipe, random).make());
  }
  return workload;
}

Cost rope_append_cost(const Format& format, const RopeAppendProblem& problem, std::int64_t m) {
  const std::int64_t moved =
      (rope::all_heads(problem) + problem.heads) * problem.head_size * bytes_of(problem.x_type);
  const auto cached =
      static_cast<std::int64_t>(stored_bytes(format, 2 * problem.kv_heads * problem.head_size));
  return {static_cast<double>(m * (moved + cached)),
          static_cast<double>(3 * m * rope::turning_heads(problem) * rope::rotary_of(problem))};
}

}  // namespace kiln::detail
