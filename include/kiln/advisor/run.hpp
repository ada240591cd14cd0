// What the advisor is asked about and learns from: a configuration on some hardware, and its 42 features.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/fields.hpp"
#include "kiln/plan.hpp"

namespace kiln {

class GgufFile;
class Tuner;
struct ModelOptions;
struct Profile;
struct Task;

namespace advisor {

// Families of kernels, whatever the quant type. The numbers are positions among the features.
enum class KernelType {
  tiled_q4k,
  coalesced_q4k,
  vectorized_q4k,
  batched_q4k,
  dp4a_q4k,
  fused_rms_norm_q4k,
  coalesced_q6k,
  incremental_attention,
  multi_warp_attention,
  batched_attention,
  rms_norm,
  vectorized_rms_norm,
  batched_rms_norm,
  fused_qkv_hw_dp4a_q4k_gemv,
  generic,
  unknown,
};

enum class Bottleneck { unknown, memory_bound, compute_bound, launch_bound, attention_bound };

// What the user made of the advice for a run. In training, `accepted` counts twice and `rejected` not at all.
enum class Feedback { none, accepted, rejected, alternative };

std::string_view to_string(KernelType type);        // "TiledQ4K"
std::string_view to_string(Bottleneck bottleneck);  // "MemoryBound"
KernelType find_kernel_type(std::string_view name);
Bottleneck find_bottleneck(std::string_view name);

struct RunConfig {
  double model_params_b = 1.5;  // billions
  std::int64_t hidden_dim = 1536;
  std::int64_t num_layers = 28;
  std::int64_t num_heads = 12;
  std::int64_t batch_size = 1;
  std::int64_t seq_len = 1;
  bool cuda_graphs = false;
  std::string quant_type = "q4_k";  // that of most weights; empty for one that kiln lacks
  std::optional<KernelType> kernel_type = KernelType::vectorized_q4k;  // the one in use
  bool is_prefill = false;
  std::optional<std::int64_t> kv_caches = {};  // unset: one for each sequence

  // Where one of these is 0, or one of the sizes above, the advisor estimates it.
  std::int64_t head_dim = 0;
  std::int64_t vocab_size = 0;
  double bytes_per_weight = 0;  // over the whole file
  double active_params_b = 0;   // without the experts that a token does not use
  double read_bytes = 0;        // the weights that one token reads: nor those experts, nor an embedding table
  double kv_bytes_per_token = 0;  // of all layers
  std::int64_t launches = 0;      // in one step

  // The problem whose kernel is recommended, without its batch size. Empty: a square of the hidden size.
  std::string op = "matmul";
  Fields problem = {};
  std::string name = {};

  friend bool operator==(const RunConfig&, const RunConfig&) = default;
};

// Of `options`, the first batch size, the context, the KV cache's type and one rank's share count.
RunConfig config_of_preset(std::string_view preset, std::string_view quant, const ModelOptions& options);
RunConfig config_of_file(const GgufFile& file, const ModelOptions& options);
// One launch as the whole step. A row of its batch counts as a token.
RunConfig config_of_task(const Task& task);

struct Hardware {
  std::optional<double> bandwidth_gbs = {};
  std::optional<double> tflops = {};  // F32
  std::optional<int> units = {};      // multiprocessors, or the CPU threads in use
  std::optional<int> arch = {};       // compute capability times ten
  std::optional<double> l2_mb = {};
  std::optional<double> memory_gb = {};  // in units of 2^30 bytes, as GPUs are sold
  bool zero_copy = false;                // it reads the host's memory in place
  DeviceKind kind = DeviceKind::gpu;
  std::string name = {};
  std::string target = {};  // a CPU's instruction set

  // What tells its samples from those of other hardware: "RTX 4090 x 128".
  [[nodiscard]] std::string fingerprint() const;

  friend bool operator==(const Hardware&, const Hardware&) = default;
};

// From the built-in table, also by a driver's name ("NVIDIA A100-SXM4-40GB"). Throws invalid_input with the
// nearest name.
Hardware hardware_of_gpu(std::string_view name);
std::vector<std::string> gpu_names();
// On the CPU it measures bandwidth and arithmetic with the tuner's threads, in about half a second.
Hardware hardware_of_device(Tuner& tuner);

using Features = std::array<double, 42>;

std::string_view feature_name(std::size_t index);
// Whether all are finite and in [0, 1], and each one-hot block sums to 0 or 1, within 0.001.
bool is_valid(const Features& features);

struct Run {
  RunConfig config = {};
  Hardware hardware = {};

  // Labels: what was measured.
  std::optional<double> tokens_per_s = {};  // over the whole batch
  std::optional<KernelType> best_kernel = {};
  std::optional<Bottleneck> bottleneck = {};

  std::int64_t recorded_at_us = 0;  // since 1970; 0 if that is not known
  Feedback feedback = Feedback::none;

  // Throws invalid_input, with the field and its value, for one that is negative or not finite, or batch 0.
  void check() const;
  [[nodiscard]] Features features() const;
  // Feature 41: the speed over the roofline of one sequence, at most 1.
  [[nodiscard]] std::optional<double> efficiency() const;
  // Tokens per second if the whole batch shared one read of the active weights, and nothing else took time.
  [[nodiscard]] std::optional<double> roofline() const;

  friend bool operator==(const Run&, const Run&) = default;
};

Bottleneck bottleneck_of(const Profile& profile);
// The run, labelled with the profile's speed and bottleneck.
Run extract(const Profile& profile, const RunConfig& config, const Hardware& hardware = {});

// Starts with nothing given, not with RunConfig's defaults.
class FeatureBuilder {
 public:
  FeatureBuilder& model_params_b(double billions) { return set(run_.config.model_params_b, billions); }
  FeatureBuilder& hidden_dim(std::int64_t size) { return set(run_.config.hidden_dim, size); }
  FeatureBuilder& num_layers(std::int64_t count) { return set(run_.config.num_layers, count); }
  FeatureBuilder& num_heads(std::int64_t count) { return set(run_.config.num_heads, count); }
  FeatureBuilder& head_dim(std::int64_t size) { return set(run_.config.head_dim, size); }
  FeatureBuilder& vocab_size(std::int64_t count) { return set(run_.config.vocab_size, count); }
  FeatureBuilder& batch_size(std::int64_t count) { return set(run_.config.batch_size, count); }
  FeatureBuilder& seq_len(std::int64_t count) { return set(run_.config.seq_len, count); }
  FeatureBuilder& cuda_graphs(bool on) { return set(run_.config.cuda_graphs, on); }
  FeatureBuilder& kv_caches(std::int64_t count) { return set(run_.config.kv_caches, count); }
  FeatureBuilder& is_prefill(bool on) { return set(run_.config.is_prefill, on); }
  FeatureBuilder& quant_type(std::string name) { return set(run_.config.quant_type, std::move(name)); }
  FeatureBuilder& kernel_type(KernelType type) { return set(run_.config.kernel_type, type); }
  FeatureBuilder& gpu_mem_bw_gbs(double gbs) { return set(run_.hardware.bandwidth_gbs, gbs); }
  FeatureBuilder& gpu_compute_tflops(double tflops) { return set(run_.hardware.tflops, tflops); }
  FeatureBuilder& gpu_sm_count(int count) { return set(run_.hardware.units, count); }
  FeatureBuilder& gpu_l2_cache_mb(double mb) { return set(run_.hardware.l2_mb, mb); }
  FeatureBuilder& is_zero_copy(bool on) { return set(run_.hardware.zero_copy, on); }
  FeatureBuilder& tokens_per_s(double measured) { return set(run_.tokens_per_s, measured); }
  FeatureBuilder& best_kernel(KernelType type) { return set(run_.best_kernel, type); }
  FeatureBuilder& bottleneck(Bottleneck label) { return set(run_.bottleneck, label); }

  [[nodiscard]] Run build() const {
    run_.check();
    return run_;
  }

 private:
  template <class Member, class Given>
  FeatureBuilder& set(Member& member, Given given) {
    member = std::move(given);
    return *this;
  }

  Run run_{.config = {.model_params_b = 0,
                      .hidden_dim = 0,
                      .num_layers = 0,
                      .num_heads = 0,
                      .quant_type = {},
                      .kernel_type = {}}};
};

}  // namespace advisor
}  // namespace kiln
