#include "tools/kiln/advice.hpp"

#include <mutex>

#include "kiln/cache.hpp"
#include "kiln/manifest.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

constexpr std::int64_t default_context = 128;

}  // namespace

std::string cache_or_none(const Arguments& arguments) {
  return arguments.options.cache.value_or(default_cache_folder());
}

Arguments for_one_run(Arguments arguments) {
  if (arguments.batches.size() > 1) refuse("--batch: give one batch size");
  if (!arguments.operands.empty() && is_manifest(arguments.operands[0]))
    refuse(arguments.operands[0] + " is a manifest, which has no decoding step; give a model or --op");
  if (arguments.names_a_model() && arguments.op) refuse("give a model or --op, but not both");
  if (arguments.names_a_model() && !arguments.context) arguments.context = default_context;
  return arguments;
}

advisor::RunConfig config_of(const Model& model, const Arguments& arguments, DeviceKind kind) {
  if (!arguments.names_a_model()) {
    advisor::RunConfig config =
        advisor::config_of_task(task_of(model.problems.at(0).request, arguments, kind));
    config.cuda_graphs = arguments.cuda_graphs;
    return config;
  }
  const ModelOptions options = model_options(arguments);
  advisor::RunConfig config =
      arguments.model ? advisor::config_of_preset(*arguments.model,
                                                  arguments.quant.value_or(std::string(default_mix)), options)
                      : advisor::config_of_file(GgufFile(arguments.operands[0]), options);
  config.cuda_graphs = arguments.cuda_graphs;
  if (config.problem.empty()) return config;
  Request main{config.op, config.quant_type, config.problem};
  main.fields.push_back({"m", config.batch_size});
  config.problem = advisor::config_of_task(tasks_of({.problems = {{main}}}, arguments, kind).front()).problem;
  return config;
}

std::optional<advisor::Hardware> described_gpu(const Arguments& arguments) {
  const GpuFigures& given = arguments.gpu_figures;
  if (!arguments.gpu && !given.bandwidth_gbs) {
    if (given.tflops || given.sms || given.arch || given.memory_gb)
      refuse("--tflops, --sms, --cc and --memory describe a GPU, and need --bandwidth GBS or --gpu NAME");
    return {};
  }
  advisor::Hardware gpu = arguments.gpu ? advisor::hardware_of_gpu(*arguments.gpu) : advisor::Hardware();
  if (given.bandwidth_gbs) gpu.bandwidth_gbs = given.bandwidth_gbs;
  if (given.tflops) gpu.tflops = given.tflops;
  if (given.sms) gpu.units = given.sms;
  if (given.arch) gpu.arch = given.arch;
  if (given.memory_gb) gpu.memory_gb = given.memory_gb;
  return gpu;
}

advisor::Advisor open_advisor(const Arguments& arguments) {
  if (arguments.advisor) return advisor::Advisor::load(*arguments.advisor);
  return advisor::Advisor::load_or_default(cache_or_none(arguments), note);
}

void learn_records(advisor::Advisor& advisor, const Arguments& arguments) {
  try {
    if (const std::string cache = cache_or_none(arguments); !cache.empty())
      advisor.learn_kernels(list_cache(cache));
  } catch (const Error& error) {
    note(error.what());
  }
  for (const std::string& bundle : arguments.options.bundles) advisor.learn_kernels(list_cache(bundle));
}

void recall_profile(advisor::Run& run, const Arguments& arguments) {
  try {
    const advisor::Collector collector = advisor::Collector::load(cache_or_none(arguments), note);
    for (const advisor::Run& sample : collector.samples()) {
      if (sample.config != run.config || sample.hardware.fingerprint() != run.hardware.fingerprint() ||
          sample.hardware.target != run.hardware.target || sample.feedback == advisor::Feedback::rejected) {
        continue;
      }
      run.tokens_per_s = sample.tokens_per_s;
      run.bottleneck = sample.bottleneck;
    }
  } catch (const Error& error) {
    note(error.what());
  }
}

// The advisor is opened at the first search, so that a run of cache hits pays nothing for it.
Options guided(Options options) {
  struct Guide {
    Arguments arguments;
    std::once_flag opened = {};
    Options options = {};
  };
  options.first_kernel = [guide = std::make_shared<Guide>(Arguments{.options = options})](
                             const Task& task, std::int64_t extent, const DeviceInfo& device,
                             const DeviceLimits& limits) {
    std::call_once(guide->opened, [&] {
      advisor::Advisor advisor = open_advisor(guide->arguments);
      learn_records(advisor, guide->arguments);
      advisor.guide(guide->options);
    });
    return guide->options.first_kernel(task, extent, device, limits);
  };
  return options;
}

Tuner open_timing_tuner(const Arguments& arguments) {
  Options options = guided(arguments.options);
  options.tune = options.budget_s || options.trials;
  options.progress = [](const Progress& progress) { show_progress(progress.fraction, progress.problem); };
  return open_tuner(options);
}

}  // namespace kiln::cli
