#include "jit/advisor/row.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "jit/advisor/demand.hpp"
#include "jit/advisor/hardware.hpp"
#include "jit/formats/text.hpp"
#include "jit/model/mixes.hpp"
#include "kiln/model.hpp"

namespace kiln::advisor {

double Row::figure(std::string_view field) const {
  const std::optional<double> value = number(field);
  if (!value) refuse(fmt::format("{} is empty or NaN, and must be a number above 0", field));
  if (*value <= 0 || !std::isfinite(*value))
    refuse(fmt::format("{} is {}, and must be a number above 0", field, *value));
  return *value;
}

std::int64_t Row::count(std::string_view field, std::int64_t absent) const {
  const std::optional<double> value = number(field);
  if (!value) return absent;
  if (*value != std::floor(*value) || std::abs(*value) > 2e9)
    refuse(fmt::format("{} is {}, and must be a whole number of at most 2e9", field, *value));
  return static_cast<std::int64_t>(*value);
}

bool Row::is_on(std::string_view field) const {
  const std::string given = text(field);
  const std::string word = given == "1.0" || given == "0.0" ? given.substr(0, 1) : detail::plain_name(given);
  if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
  if (word.empty() || word == "0" || word == "false" || word == "no" || word == "off") return false;
  refuse(fmt::format("{} is {}, and must be true or false", field, detail::quoted_text(given)));
}

Hardware gpu_or(const std::string& name, const Hardware& unknown) {
  if (!unknown.bandwidth_gbs || find_gpu(name)) return hardware_of_gpu(name);
  Hardware gpu = unknown;
  gpu.name = name;
  return gpu;
}

RunConfig preset_config(const std::string& preset, const std::string& quant, const std::string& kv_type) {
  static thread_local std::map<std::array<std::string, 3>, RunConfig> known;
  if (const auto found = known.find({preset, quant, kv_type}); found != known.end()) return found->second;
  if (known.size() > 1000) known.clear();
  const RunConfig config = config_of_preset(preset, quant, {.context = short_context, .kv_type = kv_type});
  return known[{preset, quant, kv_type}] = config;
}

RunConfig config_of_size(double parameters, const std::string& quant) {
  return {.model_params_b = parameters / 1e9,
          .hidden_dim = 0,
          .num_layers = 0,
          .num_heads = 0,
          .seq_len = short_context,
          .quant_type = quant.empty() ? "" : std::string(detail::find_mix(quant).base)};
}

}  // namespace kiln::advisor
