#include "jit/advisor/demand.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "kiln/request.hpp"

namespace kiln::advisor {
namespace {

double or_else(double given, double estimate) { return given > 0 ? given : estimate; }

}  // namespace

Demand demand_of(const RunConfig& config) {
  const Format& format = find_format(config.quant_type.empty() ? RunConfig().quant_type : config.quant_type);
  Demand demand{.type = config.quant_type.empty() ? "" : format.name};
  demand.bytes_per_weight =
      or_else(config.bytes_per_weight, static_cast<double>(format.block_bytes) / format.block_weights);
  const double parameters = 1e9 * config.model_params_b;
  demand.active_bytes = or_else(1e9 * config.active_params_b, parameters) * demand.bytes_per_weight;
  demand.read_bytes = or_else(config.read_bytes, demand.active_bytes);

  // A layer holds about 12 hidden^2 weights, and the hidden size is about 128 for each layer. A step whose
  // launches were counted has the layers that it says, even none.
  demand.layers =
      or_else(config.num_layers, config.launches > 0 ? 0 : std::cbrt(parameters / (12 * 128 * 128)));
  const double width =
      or_else(1.0 * config.num_heads * config.head_dim, or_else(config.hidden_dim, 128 * demand.layers));
  // K and V in F16, with four heads to each KV head.
  const double token_bytes = or_else(config.kv_bytes_per_token, demand.layers * width);

  const double batch = config.batch_size;
  const double length = std::max<std::int64_t>(config.seq_len, 1);
  demand.rows = config.is_prefill ? batch * length : batch;
  demand.weights =
      (config.num_layers > 0 ? demand.read_bytes : demand.active_bytes) / demand.bytes_per_weight;
  if (config.active_params_b > 0 && config.active_params_b < config.model_params_b) {
    // Each further row wakes some of the experts that are still idle.
    const double idle = 1 - config.active_params_b / config.model_params_b;
    demand.read_bytes += parameters * demand.bytes_per_weight * (idle - std::pow(idle, demand.rows));
  }
  demand.kv_bytes = batch * length * token_bytes;
  demand.attention_flops = (config.is_prefill ? 2 : 4) * demand.rows * length * width * demand.layers;
  // Sequences that share a KV cache take turns at it.
  const double turns = std::ceil(batch / or_else(config.kv_caches.value_or(0), batch));
  demand.launches =
      or_else(config.launches, launches_per_layer * demand.layers + 1) + (turns - 1) * demand.layers;
  demand.held_bytes = parameters * demand.bytes_per_weight + demand.kv_bytes;
  return demand;
}

double relative_error(double predicted, double measured) {
  if (predicted >= 0 && measured > 0 && std::isfinite(predicted + measured))
    return std::abs(predicted - measured) / measured;
  refuse(
      fmt::format("cannot compare a predicted speed of {} with a measured one of {}", predicted, measured));
}

std::int64_t now_us() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(now).count();
}

}  // namespace kiln::advisor
