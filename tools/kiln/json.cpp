#include "tools/kiln/json.hpp"

#include "tools/kiln/json_values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

Json skipped_of(const Model& model) {
  return array_of(model.skipped,
                  [](const Skipped& item) { return Json{{"what", item.what}, {"why", item.why}}; });
}

Json faults_of(const std::vector<CacheFault>& faults) {
  return array_of(faults,
                  [](const CacheFault& fault) { return Json{{"what", fault.file}, {"why", fault.why}}; });
}

Json problem_of(const Task& task) {
  return {{"op", task.op}, {"quant", task.quant}, {"shape", object_of(shape_of(task))}};
}

// Of a Result or a CacheRecord.
template <class Winner>
Json winner_of(const Winner& winner) {
  return {{"op", winner.op},
          {"quant", winner.quant},
          {"shape", object_of(with_batch(winner.shape, winner.settings))},
          {"settings", object_of(winner.settings)},
          {"kernel", winner.kernel},
          {"params", object_of(winner.params)},
          {"time_us", or_null(winner.time_us)},
          {"default_us", or_null(winner.default_us)},
          {"nmse", or_null(winner.nmse)},
          {"measurements", object_of(winner.measurements)},
          {"notes", winner.notes}};
}

Json device_of(const DeviceInfo& device) {
  return {{"id", device.id},
          {"backend", device.backend},
          {"name", device.name},
          {"target", device.target},
          {"compute_units", or_null(device.compute_units)},
          {"memory_bytes", or_null(device.memory_bytes)},
          {"bandwidth_gbs", or_null(device.bandwidth_gbs)},
          {"peak_tflops", or_null(device.peak_tflops)},
          {"cache_bytes", device.cache_bytes},
          {"warp_size", or_null(device.warp_size)},
          {"max_threads_per_block", or_null(device.max_threads_per_block)}};
}

Json tuned_of(const Tuned& tuned) {
  Json json = winner_of(tuned.result);
  json.update({{"trials", tuned.result.trials},
               {"source", to_string(tuned.result.source)},
               {"block_size", or_null(tuned.result.block_size)},
               {"threads_per_block", or_null(tuned.result.threads_per_block)},
               {"uses_shared_memory", or_null(tuned.result.uses_shared_memory)},
               {"unroll_factor", or_null(tuned.result.unroll_factor)},
               {"vector_width", or_null(tuned.result.vector_width)},
               {"grid_size", or_null(tuned.result.grid_size)},
               {"bytes", tuned.result.bytes},
               {"flops", tuned.result.flops},
               {"rank", tuned.rank},
               {"batch", tuned.problem->batch},
               {"uses", tuned.problem->uses},
               {"step_uses", tuned.problem->step_uses},
               {"tensors", tuned.problem->tensors}});
  return json;
}

Json failure_of(const TaskFailure& item) {
  Json json = problem_of(*item.task);
  json.update({{"kernel", item.failure.kernel},
               {"params", object_of(item.failure.params)},
               {"why", item.failure.why}});
  return json;
}

Json trial_of(const CacheTrial& trial) {
  return {{"kernel", trial.kernel},
          {"params", object_of(trial.params)},
          {"time_us", or_null(trial.time_us)},
          {"measurements", object_of(trial.measurements)},
          {"failure", trial.failure.empty() ? Json() : Json(trial.failure)}};
}

Json record_of(const CacheRecord& record) {
  Json json = winner_of(record);
  json.update({{"trials", record.trials.size()},
               {"spread", or_null(record.spread)},
               {"id", record.id},
               {"scope", record.scope},
               {"backend", record.backend},
               {"target", record.target},
               {"device", record.device},
               {"objective", record.objective},
               {"binary", record.binary},
               {"has_binary", record.has_binary},
               {"compiler", record.compiler},
               {"source_hash", record.source_hash},
               {"space_hash", record.space_hash},
               {"contract_hash", record.contract_hash},
               {"seconds_spent", record.seconds_spent},
               {"exhausted", record.exhausted},
               {"why", record.why},
               {"unfinished", record.unfinished}});
  return json;
}

}  // namespace

std::string devices_json(const std::vector<DeviceInfo>& devices) {
  return text_of(array_of(devices, device_of));
}

std::string space_json(const std::vector<TaskSpace>& spaces, const Model& model) {
  Json kernels = Json::array();
  for (const TaskSpace& space : spaces) {
    for (const KernelSpace& kernel : space.kernels) {
      Json axes = Json::object();
      for (const Axis& axis : kernel.axes) axes[axis.name] = axis.values;
      kernels.push_back(problem_of(*space.task));
      kernels.back().update({{"kernel", kernel.kernel},
                             {"axes", axes},
                             {"valid", kernel.valid},
                             {"estimated", kernel.estimated}});
    }
  }
  return text_of({{"kernels", kernels}, {"skipped", skipped_of(model)}});
}

std::string tune_json(const std::vector<TeamResults>& teams, int compiled, const TokenTimes& token_times) {
  const auto& [device, name, model, results] = teams.front();
  Json others = Json::array();
  for (const TeamResults& team : std::span(teams).subspan(1)) {
    others.push_back({{"device", team.device},
                      {"name", team.name},
                      {"results", array_of(team.results, tuned_of)},
                      {"skipped", skipped_of(team.model)}});
  }
  Json per_token = Json::array();
  for (const auto& [batch, time_us] : token_times)
    per_token.push_back({{"batch", batch}, {"time_us", time_us}});
  return text_of({{"device", device},
                  {"compiled", compiled},
                  {"results", array_of(results, tuned_of)},
                  {"per_token", per_token},
                  {"other_devices", others},
                  {"skipped", skipped_of(model)}});
}

std::string verify_json(const DeviceInfo& device, const Verified& verified, const Model& model) {
  return text_of({{"device", device.id},
                  {"checked", verified.checked},
                  {"failed", verified.failures.size()},
                  {"max_nmse", verified.max_nmse},
                  {"kernels", verified.kernels},
                  {"failures", array_of(verified.failures, failure_of)},
                  {"skipped", skipped_of(model)}});
}

std::string run_json(const DeviceInfo& device, int compiled, const Fields& shape, const Result* result) {
  const bool ran = result != nullptr;
  return text_of({{"device", device.id},
                  {"compiled", compiled},
                  {"shape", object_of(shape)},
                  {"kernel", ran ? Json(result->kernel) : Json()},
                  {"params", object_of(ran ? result->params : Fields{})},
                  {"source", to_string(ran ? result->source : Origin::default_variant)}});
}

std::string replay_json(const Recording& recording, const ReplayOptions& options, const Replay& replay) {
  const auto row_of = [&](std::size_t row) {
    return Json{{"row", row},
                {"params", object_of(recording.params(row))},
                {"value", or_null(recording.trials[row].value)}};
  };
  const auto run_of = [&](const ReplayRun& run) {
    return Json{{"seed", run.seed},
                {"fraction_of_optimum", run.fraction_of_optimum},
                {"best", run.best ? row_of(*run.best) : Json()},
                {"tried", run.tried}};
  };
  return text_of({{"fraction_of_optimum", replay.fraction_of_optimum},
                  {"strategy", options.strategy},
                  {"objective", recording.objective},
                  {"unit", recording.unit},
                  {"rows", recording.trials.size()},
                  {"failed", recording.failures()},
                  {"optimum", row_of(replay.optimum)},
                  {"runs", array_of(replay.runs, run_of)}});
}

std::string export_json(std::size_t problems, std::size_t trials) {
  return text_of({{"problems", problems}, {"trials", trials}});
}

std::string header_json(const std::vector<std::string>& archs, int variants, const std::string* header) {
  if (header == nullptr) return text_of({{"archs", archs}, {"variants", variants}});
  return text_of({{"archs", archs}, {"variants", variants}, {"header", *header}});
}

std::string prebuild_json(const Prebuilt& prebuilt, const Model& model) {
  return text_of(
      {{"variants", prebuilt.variants}, {"bytes", prebuilt.bytes}, {"skipped", skipped_of(model)}});
}

std::string records_json(const std::vector<CacheRecord>& records, bool with_trials) {
  return text_of(array_of(records, [&](const CacheRecord& record) {
    Json json = record_of(record);
    if (with_trials) json["tried"] = array_of(record.trials, trial_of);
    return json;
  }));
}

std::string explanations_json(const std::vector<Explanation>& explanations) {
  const auto change_of = [](const KeyChange& change) {
    return Json{{"part", change.part}, {"before", change.before}, {"now", change.now}};
  };
  return text_of(array_of(explanations, [&](const Explanation& explanation) {
    return Json{{"problem", explanation.problem},
                {"served", explanation.served},
                {"why", explanation.why},
                {"changes", array_of(explanation.changes, change_of)},
                {"record", explanation.record ? record_of(*explanation.record) : Json()}};
  }));
}

std::string report_json(const std::string& path, const CacheReport& report) {
  return text_of({{"path", path},
                  {"is_bundle", report.is_bundle},
                  {"entries", report.entries},
                  {"damaged", report.damaged.size()},
                  {"records", report.records},
                  {"binaries", report.binaries},
                  {"unused_binaries", report.unused_binaries},
                  {"leftovers", report.leftovers},
                  {"bytes", report.bytes},
                  {"damage", faults_of(report.damaged)},
                  {"skipped", faults_of(report.skipped)}});
}

std::string removal_json(const CacheRemoval& removal) {
  return text_of(
      {{"removed", removal.files}, {"bytes", removal.bytes}, {"skipped", faults_of(removal.skipped)}});
}

std::string merge_json(const CacheMerge& merge) {
  return text_of(
      {{"records", merge.records}, {"binaries", merge.binaries}, {"skipped", faults_of(merge.skipped)}});
}

std::string files_json(const std::vector<std::string>& files) {
  return text_of(Json::object({{"files", files}}));
}

}  // namespace kiln::cli
