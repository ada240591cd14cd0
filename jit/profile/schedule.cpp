#include "jit/profile/schedule.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>
#include <set>

namespace kiln::detail {
namespace {

// Within a layer, by how llama.cpp's names start. The longest that matches counts.
constexpr auto stages = std::to_array<std::string_view>(
    {"attn_norm", "attn_", "attn_q_norm", "attn_k_norm", "rope_append", "attention", "attn_output",
     "post_attention_norm", "ffn_norm", "ffn_gate_inp", "ffn_", "ffn_down", "post_ffw_norm"});

// The layer, and the stage within it. What belongs to no layer comes last.
std::pair<std::int64_t, std::size_t> place_of(std::string_view name) {
  std::int64_t layer = std::numeric_limits<std::int64_t>::max();
  if (!name.starts_with("blk.")) return {layer, name.starts_with("output_norm") ? 0 : 1};
  std::from_chars(name.begin() + 4, name.end(), layer);
  name.remove_prefix(name.find('.', 4) + 1);
  const auto* stage = std::ranges::max_element(
      stages, {}, [&](std::string_view start) { return name.starts_with(start) ? start.size() : 0; });
  return {layer, stage - stages.begin()};
}

Category category_of(std::string_view op, std::string_view name) {
  const auto holds = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (op == "rmsnorm" || op == "layernorm") return Category::norm;
  if (op.ends_with("attention") || op == "rope_append" || op == "qkv" || holds("attn"))
    return Category::attention;
  return op == "swiglu" || op == "matmul_id" || holds("ffn") ? Category::ffn : Category::other;
}

std::string stem_of(const std::string& tensor) { return tensor.substr(0, tensor.rfind(".weight")); }

class Scheduler {
 public:
  explicit Scheduler(const Model& model) {
    for (const ModelProblem& problem : model.problems) {
      for (const std::string& tensor : problem.tensors) {
        if (problem.request.op != "matmul") fused_.insert(tensor);
        if (tensor.starts_with("blk.") && stem_of(tensor).ends_with(".attn_output"))
          attending_.emplace(place_of(tensor).first, tensor.substr(0, tensor.find('.', 4) + 1));
      }
    }
  }

  // One for each launch.
  std::vector<std::string> names_of(const ModelProblem& problem) {
    const std::string& op = problem.request.op;
    const auto launches = static_cast<std::size_t>(problem.step_uses);
    std::vector<std::string> tensors = problem.tensors;
    if (op == "matmul")
      std::erase_if(tensors, [&](const std::string& tensor) { return fused_.contains(tensor); });
    std::vector<std::string> names;
    for (std::size_t i = 0; i < launches; ++i) {
      // A fusion lists several tensors for each launch, and a stack of experts has several launches.
      if (!tensors.empty()) {
        names.push_back(stem_of(tensors[i * tensors.size() / launches]) + " " + op);
      } else if (attending_.empty()) {
        names.push_back(op);
      } else {
        auto layer = attending_.lower_bound(next_layer_[op]);
        if (layer == attending_.end()) layer = attending_.begin();
        next_layer_[op] = layer->first + 1;
        names.push_back(layer->second + op);
      }
    }
    return names;
  }

 private:
  std::set<std::string> fused_;
  std::map<std::int64_t, std::string> attending_;  // "blk.3."
  std::map<std::string, std::int64_t> next_layer_;
};

}  // namespace

std::vector<ScheduledLaunch> schedule_step(const Model& model) {
  Scheduler scheduler(model);
  std::vector<ScheduledLaunch> launches;
  for (std::size_t i = 0; i < model.problems.size(); ++i) {
    for (const std::string& name : scheduler.names_of(model.problems[i]))
      launches.push_back({i, name, category_of(model.problems[i].request.op, name)});
  }
  std::ranges::stable_sort(launches, {}, [](const ScheduledLaunch& launch) { return place_of(launch.name); });
  return launches;
}

}  // namespace kiln::detail
