#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "jit/formats/invalidity.hpp"
#include "kiln/export.hpp"

namespace kiln {
namespace {

using Json = nlohmann::ordered_json;

Json object_of(const Fields& fields) {
  Json object = Json::object();
  for (const Field& field : fields)
    std::visit([&](const auto& value) { object[field.name] = value; }, field.value);
  return object;
}

Json measurements_of(const CacheTrial& trial) {
  Json list = Json::array();
  if (trial.time_us) list.push_back({{"name", "time"}, {"value", *trial.time_us / 1000}, {"unit", "ms"}});
  for (const auto& [name, value] : trial.measurements) {
    if (name != "time" && std::isfinite(value))
      list.push_back({{"name", name}, {"value", value}, {"unit", name == "energy" ? "J" : ""}});
  }
  return list;
}

Json result_of(const CacheTrial& trial, const CacheRecord& record, Json configuration) {
  if (record.op != "source") configuration["kernel"] = trial.kernel;
  configuration.update(object_of(trial.params));
  // A source kernel's floats are stored as their text.
  for (Json& value : configuration) {
    if (record.op != "source" || !value.is_string()) continue;
    if (Json number = Json::parse(value.get<std::string>(), nullptr, false); number.is_number())
      value = number;
  }
  Json runtimes = Json::array();
  if (trial.time_us) runtimes.push_back(*trial.time_us / 1000);
  const std::string objective = record.objective.substr(record.objective.starts_with("max ") ? 4 : 0);
  Json result = {{"configuration", configuration},
                 {"objectives", Json::array({objective})},
                 {"times", Json::object({{"runtimes", runtimes}})},
                 {"invalidity", detail::invalidity_of(trial.failure)},
                 {"correctness", trial.failure.empty() ? 1 : 0},
                 {"measurements", measurements_of(trial)}};
  if (!trial.failure.empty()) result["failure"] = trial.failure;
  return result;
}

}  // namespace

std::string to_t4(const std::vector<CacheRecord>& records) {
  Json problems = Json::array();
  Json results = Json::array();
  for (const CacheRecord& record : records) {
    // Without it, the trials of different problems would look like repeats of one.
    const Json which = records.size() > 1 ? Json::object({{"problem", problems.size()}}) : Json::object();
    for (const CacheTrial& trial : record.trials) results.push_back(result_of(trial, record, which));
    problems.push_back({{"op", record.op},
                        {"quant", record.quant},
                        {"shape", object_of(record.shape)},
                        {"settings", object_of(record.settings)},
                        {"backend", record.backend},
                        {"target", record.target},
                        {"device", record.device},
                        {"objective", record.objective}});
  }
  const Json file = {
      {"schema_version", "1.0.0"},
      {"metadata", {{"timeunit", "milliseconds"}, {"autotuner", "kiln"}, {"problems", problems}}},
      {"results", results}};
  return file.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace kiln
