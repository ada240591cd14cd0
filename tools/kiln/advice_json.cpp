// What `advise`, `train` and `profile` print with --json.
#include "tools/kiln/advice.hpp"
#include "tools/kiln/json_values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

using advisor::Experiment;

Json name_or_null(const std::string& name) { return name.empty() ? Json() : Json(name); }

Json choice_of(const advisor::KernelChoice& choice) {
  return {{"kernel", name_or_null(choice.kernel)},
          {"op", choice.op},
          {"kernel_type", to_string(choice.type)},
          {"confidence", choice.confidence.value},
          {"measured", choice.confidence.measured}};
}

Json experiment_of(const Experiment& experiment) {
  Json json = {
      {"kind", to_string(experiment.kind)}, {"text", experiment.text()}, {"gain", or_null(experiment.gain)}};
  if (experiment.kind == Experiment::Kind::increase_batch_size)
    json.update({{"from", experiment.from}, {"to", experiment.to}});
  if (experiment.kind == Experiment::Kind::reduce_sequence_length) json["factor"] = experiment.factor;
  if (experiment.kind == Experiment::Kind::enable_multi_kv_cache) json["count"] = experiment.count;
  if (experiment.kind == Experiment::Kind::try_kernel) {
    json.update({{"kernel", name_or_null(experiment.kernel.kernel)},
                 {"op", experiment.kernel.op},
                 {"kernel_type", to_string(experiment.kernel.type)}});
  }
  return json;
}

Json prediction_of(const advisor::Prediction& prediction) {
  return {{"tokens_per_s", prediction.tokens_per_s},
          {"confidence", prediction.confidence.value},
          {"measured", prediction.confidence.measured},
          {"trained", prediction.mape.has_value()},
          {"mape", or_null(prediction.mape)},
          {"outside_data", prediction.outside},
          {"importances", array_of(prediction.importances, [](const advisor::Importance& part) {
             return Json{{"inputs", part.inputs}, {"share", part.share}};
           })}};
}

}  // namespace

std::string advice_json(const advisor::Run& run, const advisor::Recommendation& advice) {
  const std::optional<double> speed = advice.tokens_per_s();
  const auto& prediction = advice.throughput;
  // Around a measured speed, the interval keeps the prediction's proportions.
  const auto bound = [&](double predicted) { return predicted * (*speed / prediction->tokens_per_s); };
  Json kernel = choice_of(advice.kernel);
  kernel["basis"] = to_string(advice.kernel_basis);
  const advisor::Diagnosis& diagnosis = advice.diagnosis;
  return text_of({{"tokens_per_s", or_null(speed)},
                  {"interval", prediction ? Json{bound(prediction->low), bound(prediction->high)} : Json()},
                  {"kernel", name_or_null(advice.kernel.kernel)},
                  {"kernel_type", to_string(advice.kernel.type)},
                  {"alternatives", array_of(advice.alternatives, choice_of)},
                  {"bottleneck", to_string(diagnosis.bottleneck)},
                  {"confidence", advice.confidence.value},
                  {"confidence_measured", advice.confidence.measured},
                  {"experiments", array_of(advice.experiments, experiment_of)},
                  {"model_version", advice.model_version},
                  {"hardware", run.hardware.fingerprint()},
                  {"batch", run.config.batch_size},
                  {"context", run.config.seq_len},
                  {"measured_tokens_per_s", or_null(advice.measured_tokens_per_s)},
                  {"roofline_tokens_per_s", or_null(advice.roofline)},
                  {"fits_in_memory", or_null(advice.fits)},
                  {"memory_gb", advice.memory_gb},
                  {"caveats", advice.caveats()},
                  {"prediction", prediction ? prediction_of(*prediction) : Json()},
                  {"choice", kernel},
                  {"diagnosis",
                   {{"confidence", diagnosis.confidence.value},
                    {"measured", diagnosis.confidence.measured},
                    {"basis", to_string(diagnosis.basis)},
                    {"reason", diagnosis.reason},
                    {"action", diagnosis.action}}},
                  {"features", advice.features}});
}

std::string training_json(const advisor::Advisor& advisor, const std::string& file, std::size_t skipped) {
  return text_of({{"samples", advisor.sample_count()},
                  {"mape", or_null(advisor.mape())},
                  {"skipped", skipped},
                  {"model_version", advisor.version()},
                  {"trained_at", or_null(advisor.trained_at())},
                  {"file", file}});
}

std::string profile_json(const ProfileReport& report) {
  const Profile& profile = report.step.profile;
  Json categories = Json::object();
  for (const Category category : {Category::attention, Category::ffn, Category::norm, Category::other})
    categories[to_string(category)] = profile.time_us(category);
  const auto kernel_of = [&](const KernelTime& kernel) {
    const Task& task = report.tasks[kernel.problem];
    return Json{{"op", task.op},
                {"quant", task.quant},
                {"shape", object_of(shape_of(task))},
                {"kernel", kernel.kernel},
                {"tuned", kernel.tuned},
                {"category", to_string(kernel.category)},
                {"launches", kernel.launches},
                {"time_us", kernel.time_us},
                {"share", kernel.time_us / profile.total_us()},
                {"bytes", kernel.bytes},
                {"gbs", kernel.bytes / kernel.time_us / 1e3},
                {"roofline_share", or_null(report.roofline_share(kernel))}};
  };
  return text_of({{"tokens_per_s", or_null(report.run().tokens_per_s)},
                  {"bottleneck", to_string(*report.run().bottleneck)},
                  {"time_us", profile.total_us()},
                  {"steps", report.step.steps},
                  {"disturbed", report.step.disturbed},
                  {"category_us", categories},
                  {"kernels", array_of(report.step.kernels, kernel_of)},
                  {"left_out", report.step.left_out},
                  {"predicted_tokens_per_s", or_null(report.predicted)},
                  {"collected", Json::parse(report.collected.to_json())}});
}

}  // namespace kiln::cli
