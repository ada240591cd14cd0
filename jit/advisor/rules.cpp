#include "jit/advisor/rules.hpp"

#include <algorithm>

namespace kiln::advisor {
namespace {

using enum KernelType;
using Kind = Experiment::Kind;

constexpr auto families = std::to_array<NamedFamily>({
    {"matmul", "tiled"},
    {"matmul", "coalesced"},
    {"matmul", "vectorized"},
    {"matmul", "batched"},
    {"matmul", "dp4a"},
    {"rmsnorm_matmul", "fused_dp4a"},
    {"matmul", "coalesced"},
    {"attention", "incremental"},
    {"attention", "multi_warp"},
    {"attention", "batched"},
    {"rmsnorm", "plain"},
    {"rmsnorm", "vectorized"},
    {"rmsnorm", "batched"},
    {"qkv", "fused_dp4a"},
    {"matmul", "generic"},
    {"matmul", ""},
});

constexpr auto actions = std::to_array<std::string_view>({
    "Take a profile.",
    "Batch more sequences, so that they share each weight read.",
    "Move to tensor cores; look for repeated work.",
    "Capture a CUDA graph, or fuse kernels.",
    "Split or batch attention, or shorten the context.",
});

constexpr auto label_reasons = std::to_array<std::string_view>({
    "The run's profile or label names no bottleneck.",
    "By the run's profile or label, reading the weights takes most of the time.",
    "By the run's label, arithmetic takes most of the time.",
    "By the run's profile or label, small launches such as norms take much of the time.",
    "By the run's profile or label, attention and its projections take much of the time.",
});

KernelChoice attention_by_rule(const RunConfig& config) {
  return {config.seq_len > 128 ? multi_warp_attention : incremental_attention, {0.70}};
}

// A CPU has no launches to capture.
bool could_capture(const Run& run) { return !run.config.cuda_graphs && run.hardware.kind == DeviceKind::gpu; }

Diagnosis diagnose(const Run& run, std::optional<double> arithmetic) {
  const auto found = [](Bottleneck bottleneck, double score, Basis basis, std::string_view reason) {
    return Diagnosis{bottleneck, {score}, basis, reason, actions.at(static_cast<std::size_t>(bottleneck))};
  };
  if (run.bottleneck)
    return found(*run.bottleneck, 0.95, Basis::record,
                 label_reasons.at(static_cast<std::size_t>(*run.bottleneck)));
  if (arithmetic)
    return found(Bottleneck::compute_bound, *arithmetic, Basis::model,
                 "Arithmetic is the largest part of the predicted time.");
  if (run.config.batch_size == 1 && could_capture(run))
    return found(Bottleneck::launch_bound, 0.75, Basis::rule,
                 "One sequence with no CUDA graph pays for each launch.");
  if (run.config.seq_len > 512)
    return found(Bottleneck::attention_bound, 0.80, Basis::rule, "Each token reads a long context.");
  return found(Bottleneck::memory_bound, 0.85, Basis::rule, "Each step reads all of the weights.");
}

std::vector<Experiment> experiments_for(const Run& run, Bottleneck bottleneck) {
  const std::int64_t batch = run.config.batch_size;
  std::vector<Experiment> list;
  const auto try_kernel = [&](KernelType type) {
    list.push_back({.kind = Kind::try_kernel, .kernel = {type}});
  };
  if (bottleneck == Bottleneck::memory_bound) {
    if (batch < 8) list.push_back({Kind::increase_batch_size, batch, std::min<std::int64_t>(2 * batch, 8)});
    try_kernel(batched_q4k);
    if (batch > 1) list.push_back({.kind = Kind::enable_multi_kv_cache, .count = batch});
  } else if (bottleneck == Bottleneck::launch_bound) {
    if (could_capture(run)) list.push_back({Kind::enable_cuda_graphs});
    try_kernel(fused_rms_norm_q4k);
  } else if (bottleneck == Bottleneck::attention_bound) {
    try_kernel(batched_attention);
    list.push_back({.kind = Kind::reduce_sequence_length, .factor = 0.5});
  } else if (batch < 4) {
    list.push_back({Kind::increase_batch_size, batch, 4});
  }
  return list;
}

// The rules speak of weights and KV caches, which other operations lack.
bool is_about_decoding(const RunConfig& config) {
  constexpr auto others = std::to_array<std::string_view>(
      {"softmax", "layernorm", "elementwise", "reduction", "transpose", "convolution"});
  return std::ranges::find(others, config.op) == others.end();
}

void leave_decoding_out(Recommendation& advice) {
  std::erase_if(advice.experiments,
                [](const Experiment& each) { return each.kind != Kind::enable_cuda_graphs; });
  if (advice.diagnosis.bottleneck != Bottleneck::memory_bound) return;
  advice.diagnosis.reason = "Moving its tensors takes most of the time.";
  advice.diagnosis.action = "Use a narrower type, or fuse it with the operation before or after.";
}

}  // namespace

KernelChoice kernel_by_rule(const RunConfig& config) {
  if (config.op == "attention") return attention_by_rule(config);
  if (config.op == "rmsnorm")
    return {config.batch_size >= 4 ? batched_rms_norm : vectorized_rms_norm, {0.70}};
  if (config.batch_size >= 4) return {batched_q4k, {0.90}};
  if (config.batch_size >= 2) return {vectorized_q4k, {0.85}};
  return config.cuda_graphs ? KernelChoice{vectorized_q4k, {0.88}} : KernelChoice{coalesced_q4k, {0.82}};
}

Recommendation follow_rules(const Run& run, std::optional<double> arithmetic) {
  Recommendation advice;
  advice.measured_tokens_per_s = run.tokens_per_s;
  advice.kernel = kernel_by_rule(run.config);
  advice.alternatives = {{vectorized_q4k, {0.85}}, {coalesced_q4k, {0.75}}, attention_by_rule(run.config)};
  std::erase_if(advice.alternatives,
                [&](const KernelChoice& other) { return other.type == advice.kernel.type; });
  advice.alternatives.resize(2);
  advice.diagnosis = diagnose(run, arithmetic);
  advice.experiments = experiments_for(run, advice.diagnosis.bottleneck);
  if (!is_about_decoding(run.config)) leave_decoding_out(advice);
  return advice;
}

Confidence overall_confidence(const Recommendation& recommendation) {
  Confidence mean{0, true};
  for (const Confidence& each :
       {recommendation.throughput ? recommendation.throughput->confidence : Confidence(),
        recommendation.kernel.confidence, recommendation.diagnosis.confidence}) {
    mean = {mean.value + each.value / 3, mean.measured && each.measured};
  }
  return mean;
}

Recommendation apply_rules(const Run& run) {
  const Features features = run.features();
  Recommendation advice = follow_rules(run, std::nullopt);
  advice.features = features;
  advice.confidence = overall_confidence(advice);
  return advice;
}

NamedFamily family_of(KernelType type) { return families.at(static_cast<std::size_t>(type)); }

KernelType type_of(std::string_view op, std::string_view kernel) {
  const auto* found = std::ranges::find_if(
      families, [&](const NamedFamily& family) { return family.op == op && family.kernel == kernel; });
  return found == families.end() ? unknown : static_cast<KernelType>(found - families.begin());
}

}  // namespace kiln::advisor
