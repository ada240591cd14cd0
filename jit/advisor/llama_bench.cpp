// A test's row in the output of llama.cpp's llama-bench.
#include <algorithm>
#include <cmath>
#include <sstream>

#include "jit/advisor/demand.hpp"
#include "jit/advisor/row.hpp"
#include "jit/formats/text.hpp"
#include "kiln/model.hpp"

namespace kiln::advisor {
namespace {

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// "qwen2 7B Q4_K - Medium" gives "q4_k". Empty for a type that kiln lacks.
std::string quant_of(const std::string& model_type) {
  std::istringstream words(model_type);
  for (std::string word; words >> word;) {
    for (const Format& format : formats()) {
      if (detail::plain_name(word) == detail::plain_name(format.name)) return std::string(format.name);
    }
  }
  return {};
}

// A preset lends its shape to a model of the same size. Files differ in a few small tensors.
std::optional<RunConfig> preset_of_size(double parameters, const std::string& kv_type) {
  for (const std::string& name : preset_names()) {
    const RunConfig preset = preset_config(name, "f16");
    if (std::abs(1e9 * preset.model_params_b / parameters - 1) > 0.002) continue;
    return kv_type.starts_with('q') ? preset_config(name, "f16", "q8_0") : preset;
  }
  return {};
}

// As in "llama 8x7B", "qwen3moe 30B.A3B" and "gpt-oss 20B MXFP4 MoE".
bool names_experts(const std::string& model_type) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (std::size_t i = 1; i + 1 < model_type.size(); ++i) {
    const bool is_product = model_type[i] == 'x' && is_digit(model_type[i - 1]);
    const bool is_active = model_type[i] == 'A' && model_type[i - 1] == '.';
    if ((is_product || is_active) && is_digit(model_type[i + 1])) return true;
  }
  const std::string words = detail::plain_name(model_type);
  return holds(words, "moe") || holds(words, "gptoss") || holds(words, "deepseek2");
}

// Those that the test ran on.
std::vector<std::string> gpus_of(const Row& row) {
  std::vector<std::string> gpus;
  const std::string list = row.text("gpu_info");
  if (row.count("n_gpu_layers", -1) == 0 || row.text("devices") == "none") return gpus;
  for (std::size_t from = 0; from < list.size();) {
    const std::size_t to = std::min(list.find(", ", from), list.size());
    gpus.push_back(list.substr(from, to - from));
    from = to + 2;
  }
  const auto main = static_cast<std::size_t>(row.count("main_gpu", 0));
  if (row.text("split_mode") == "none" && main < gpus.size()) return {gpus[main]};
  return gpus;
}

}  // namespace

Reading read_llama_bench(const Row& row, const Hardware& unknown_gpu) {
  const double speed = row.figure("avg_ts");
  const std::int64_t generated = row.count("n_gen", 0);
  if (generated <= 0 || row.count("n_prompt", 0) != 0) return {.why_not = "its speed includes a prompt's"};

  const double parameters = row.figure("model_n_params");
  const std::string model_type = row.text("model_type");
  const std::optional<RunConfig> preset = preset_of_size(parameters, row.text("type_k"));
  if (!preset && names_experts(model_type))
    return {.why_not = "it does not say how much of a mixture of experts a token uses"};
  Run run{.config = preset.value_or(config_of_size(parameters, {})), .tokens_per_s = speed};
  RunConfig& config = run.config;
  const double bytes_per_weight = row.figure("model_size") / parameters;
  if (preset) config.read_bytes *= bytes_per_weight / config.bytes_per_weight;
  config.bytes_per_weight = bytes_per_weight;
  config.quant_type = quant_of(model_type);
  config.seq_len = row.count("n_depth", 0) + generated / 2;  // the mean, as it grows
  config.name = model_type;

  const std::vector<std::string> gpus = gpus_of(row);
  if (gpus.empty()) {
    if (row.text("gpu_info").empty() && row.count("n_gpu_layers", -1) != 0 &&
        holds(row.text("backends"), "CUDA"))
      return {.why_not = "its back end is CUDA, but gpu_info names no GPU"};
    run.hardware = {.units = static_cast<int>(row.count("n_threads", 0)),
                    .zero_copy = true,
                    .kind = DeviceKind::cpu,
                    .name = row.text("cpu_info")};
    return {run};
  }
  if (gpus.size() > 1) return {.why_not = "it ran on several GPUs"};
  const std::int64_t offloaded = row.count("n_gpu_layers", -1);
  if ((offloaded > 0 && static_cast<double>(offloaded) < demand_of(config).layers) ||
      row.count("n_cpu_moe", 0) > 0 || row.is_on("no_kv_offload")) {
    return {.why_not = "a part of the model ran on the CPU"};
  }
  run.hardware = gpu_or(gpus[0], unknown_gpu);
  return {run};
}

}  // namespace kiln::advisor
