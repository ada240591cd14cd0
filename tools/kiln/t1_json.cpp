// What --json prints of a T1 description.
#include "tools/kiln/json_values.hpp"
#include "tools/kiln/t1.hpp"

namespace kiln::cli {
namespace {

Json value_of(const Choice& choice) {
  return std::visit([](const auto& value) { return Json(value); }, choice);
}

Json params_of(const SourceKernel& kernel, const Configuration& configuration) {
  Json params = Json::object();
  for (std::size_t i = 0; i < configuration.size(); ++i)
    params[kernel.parameters[i].name] = value_of(configuration[i]);
  return params;
}

}  // namespace

std::string source_space_json(const SourceKernel& kernel, std::uint64_t valid) {
  Json axes = Json::object();
  for (const Tunable& parameter : kernel.parameters)
    axes[parameter.name] = array_of(parameter.values, value_of);
  const Json only = {{"op", "source"}, {"quant", kernel.name}, {"kernel", kernel.name},
                     {"axes", axes},   {"valid", valid},       {"estimated", false}};
  return text_of({{"kernels", Json::array({only})}, {"skipped", Json::array()}});
}

std::string source_tune_json(const DeviceInfo& device, int compiled, const SourceKernel& kernel,
                             const SourceResult& result) {
  const auto trial_of = [&](const SourceTrial& trial) {
    return Json{{"params", params_of(kernel, trial.configuration)},
                {"time_us", or_null(trial.time_us)},
                {"outcome", trial.outcome},
                {"failure", trial.failure.empty() ? Json() : Json(trial.failure)}};
  };
  const Json only = {{"op", result.op},
                     {"quant", result.quant},
                     {"shape", object_of(result.shape)},
                     {"kernel", result.kernel},
                     {"params", params_of(kernel, result.best)},
                     {"time_us", or_null(result.time_us)},
                     {"default_us", or_null(result.default_us)},
                     {"nmse", or_null(result.nmse)},
                     {"measurements", object_of(result.measurements)},
                     {"trials", result.trials},
                     {"source", to_string(result.source)},
                     {"has_reference", result.has_reference},
                     {"notes", result.notes},
                     {"all_trials", array_of(result.all_trials, trial_of)}};
  return text_of({{"device", device.id},
                  {"compiled", compiled},
                  {"results", Json::array({only})},
                  {"skipped", Json::array()}});
}

}  // namespace kiln::cli
