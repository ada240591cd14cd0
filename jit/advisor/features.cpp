// The 42 features, their inputs' checks, and the labels that a profile gives.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/advisor/demand.hpp"
#include "kiln/names.hpp"
#include "kiln/profiler.hpp"

namespace kiln::advisor {
namespace {

constexpr auto quant_types =
    std::to_array<std::string_view>({"q4_0", "q4_1", "q4_k", "q5_k", "q6_k", "q8_0", "f16", "f32"});
constexpr auto kernel_types = std::to_array<std::string_view>(
    {"TiledQ4K", "CoalescedQ4K", "VectorizedQ4K", "BatchedQ4K", "Dp4aQ4K", "FusedRmsNormQ4K", "CoalescedQ6K",
     "IncrementalAttention", "MultiWarpAttention", "BatchedAttention", "RmsNorm", "VectorizedRmsNorm",
     "BatchedRmsNorm", "FusedQKVHwDp4aQ4KGemv", "Generic", "Unknown"});
constexpr auto bottlenecks = std::to_array<std::string_view>(
    {"Unknown", "MemoryBound", "ComputeBound", "LaunchBound", "AttentionBound"});

constexpr auto run_features = std::to_array<std::string_view>(
    {"model_params_b", "hidden_dim_norm", "num_layers_norm", "num_heads_norm", "head_dim_norm",
     "vocab_size_log", "batch_size_norm", "seq_len_log", "cuda_graphs", "kv_cache_ratio", "is_prefill"});
constexpr auto hardware_features = std::to_array<std::string_view>(
    {"gpu_mem_bw_norm", "gpu_compute_norm", "gpu_sm_norm", "gpu_l2_cache_norm", "is_zero_copy",
     "arithmetic_intensity", "theoretical_efficiency"});
constexpr std::size_t quant_at = run_features.size();
constexpr std::size_t kernel_at = quant_at + quant_types.size();
constexpr std::size_t hardware_at = kernel_at + kernel_types.size();
static_assert(hardware_at + hardware_features.size() == Features().size());

// Within these, no product of the inputs leaves a double's range.
void check_figure(std::string_view field, std::optional<double> value) {
  if (!value || *value == 0 || (*value >= 1e-18 && *value <= 1e18)) return;
  refuse(fmt::format("{} is {}, and must be 0 or a number from 1e-18 to 1e18", field, *value));
}

}  // namespace

std::string_view to_string(KernelType type) { return kernel_types.at(static_cast<std::size_t>(type)); }

std::string_view to_string(Bottleneck bottleneck) {
  return bottlenecks.at(static_cast<std::size_t>(bottleneck));
}

KernelType find_kernel_type(std::string_view name) {
  return static_cast<KernelType>(match_name(name, {kernel_types.begin(), kernel_types.end()}, "kernel type"));
}

Bottleneck find_bottleneck(std::string_view name) {
  return static_cast<Bottleneck>(match_name(name, {bottlenecks.begin(), bottlenecks.end()}, "bottleneck"));
}

std::string_view feature_name(std::size_t index) {
  if (index < quant_at) return run_features.at(index);
  if (index < kernel_at) return "quant_type_onehot";
  if (index < hardware_at) return "kernel_type_onehot";
  if (index >= Features().size()) refuse(fmt::format("there is no feature {}; the last is 41", index));
  return hardware_features.at(index - hardware_at);
}

bool is_valid(const Features& features) {
  constexpr double slack = 0.001;
  const auto is_one_hot = [&](std::size_t from, std::size_t to) {
    const double sum = std::accumulate(&features.at(from), &features.at(to), 0.0);
    return std::abs(sum) <= slack || std::abs(sum - 1) <= slack;
  };
  return std::ranges::all_of(features, [](double value) { return value >= -slack && value <= 1 + slack; }) &&
         is_one_hot(quant_at, kernel_at) && is_one_hot(kernel_at, hardware_at);
}

void Run::check() const {
  if (config.batch_size < 1)
    refuse(fmt::format("batch_size is {}, and must be 1 or more", config.batch_size));
  for (const auto& [field, value] : std::initializer_list<std::pair<std::string_view, std::optional<double>>>{
           {"model_params_b", config.model_params_b},
           {"hidden_dim", config.hidden_dim},
           {"num_layers", config.num_layers},
           {"num_heads", config.num_heads},
           {"seq_len", config.seq_len},
           {"kv_caches", config.kv_caches},
           {"head_dim", config.head_dim},
           {"vocab_size", config.vocab_size},
           {"bytes_per_weight", config.bytes_per_weight},
           {"active_params_b", config.active_params_b},
           {"read_bytes", config.read_bytes},
           {"kv_bytes_per_token", config.kv_bytes_per_token},
           {"launches", config.launches},
           {"gpu_mem_bw_gbs", hardware.bandwidth_gbs},
           {"gpu_compute_tflops", hardware.tflops},
           {"gpu_sm_count", hardware.units},
           {"arch", hardware.arch},
           {"gpu_l2_cache_mb", hardware.l2_mb},
           {"memory_gb", hardware.memory_gb},
           {"tokens_per_s", tokens_per_s}}) {
    check_figure(field, value);
  }
  demand_of(config);  // which knows the quant types
}

Features Run::features() const {
  check();
  const Demand demand = demand_of(config);
  const auto real = [](auto value) { return static_cast<double>(value); };
  Features all = {config.model_params_b > 0 ? (std::log10(config.model_params_b) + 1) / 3 : 0,
                  real(config.hidden_dim) / 16384,
                  real(config.num_layers) / 128,
                  real(config.num_heads) / 128,
                  real(config.head_dim) / 256,
                  std::log10(std::max(real(config.vocab_size), 1.0)) / 6,
                  real(config.batch_size) / 64,
                  std::log2(std::max(real(config.seq_len), 1.0)) / 15,
                  real(config.cuda_graphs),
                  real(config.kv_caches.value_or(config.batch_size)) / real(config.batch_size),
                  real(config.is_prefill)};
  for (std::size_t i = 0; i < quant_types.size(); ++i)
    all.at(quant_at + i) = quant_types.at(i) == demand.type;
  if (config.kernel_type) all.at(kernel_at + static_cast<std::size_t>(*config.kernel_type)) = 1;
  std::ranges::copy(
      std::array{hardware.bandwidth_gbs.value_or(1000) / 3000, hardware.tflops.value_or(100) / 500,
                 hardware.units.value_or(128) / 200.0, hardware.l2_mb.value_or(48) / 128,
                 real(hardware.zero_copy), 2 / demand.bytes_per_weight / 10, efficiency().value_or(0)},
      all.begin() + hardware_at);
  for (double& value : all) value = std::clamp(value, 0.0, 1.0);
  return all;
}

std::optional<double> Run::efficiency() const {
  const std::optional<double> limit = tokens_per_s ? roofline() : std::nullopt;
  if (!limit) return {};
  return std::clamp(*tokens_per_s * demand_of(config).rows / *limit, 0.0, 1.0);
}

std::optional<double> Run::roofline() const {
  if (hardware.bandwidth_gbs.value_or(0) <= 0 || config.model_params_b <= 0) return {};
  const Demand demand = demand_of(config);
  return demand.rows * 1e9 * *hardware.bandwidth_gbs / demand.active_bytes;
}

Bottleneck bottleneck_of(const Profile& profile) {
  const double total = profile.total_us();
  if (total <= 0) return Bottleneck::unknown;
  const auto is_over = [&](Category category, int percent) {
    return 100 * profile.time_us(category) > percent * total;
  };
  if (is_over(Category::attention, 35)) return Bottleneck::attention_bound;
  if (is_over(Category::ffn, 50)) return Bottleneck::memory_bound;
  return is_over(Category::norm, 20) ? Bottleneck::launch_bound : Bottleneck::memory_bound;
}

Run extract(const Profile& profile, const RunConfig& config, const Hardware& hardware) {
  check_figure("a profile's token count", profile.tokens);
  for (const double time_us : profile.category_us) check_figure("a profile's time", time_us);
  Run run{config, hardware, profile.tokens_per_s(), {}, bottleneck_of(profile)};
  run.check();
  return run;
}

}  // namespace kiln::advisor
