// kiln profile
#include <fmt/core.h>

#include <algorithm>

#include "kiln/files.hpp"
#include "tools/kiln/advice.hpp"
#include "tools/kiln/commands.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

std::string percent_text(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

std::string kernels_text(const ProfileReport& report) {
  Table table({"category", "problem", "kernel", ">launches", ">time", ">share", ">GB/s", ">of roofline"});
  for (const KernelTime& kernel : report.step.kernels) {
    const Request& request = report.model.problems[kernel.problem].request;
    table.add({std::string(to_string(kernel.category)),
               fmt::format("{} {} {}", request.op, request.quant, to_string(request.fields)),
               kernel.kernel + (kernel.tuned ? "" : "*"), std::to_string(kernel.launches),
               time_text(kernel.time_us), percent_text(kernel.time_us / report.step.profile.total_us()),
               fmt::format("{:.1f}", kernel.bytes / kernel.time_us / 1e3),
               percent_text(report.roofline_share(kernel))});
  }
  const bool all_tuned = std::ranges::all_of(report.step.kernels, &KernelTime::tuned);
  return table.text() + (all_tuned ? "" : "* Not tuned. --budget or --trials tunes first.\n");
}

std::string profile_text(const ProfileReport& report) {
  const advisor::Run& run = report.run();
  const Profile& profile = report.step.profile;
  std::string text = fmt::format("{} on {}, at batch {} and context {}\n\n{}\n", printable(run.config.name),
                                 printable(run.hardware.fingerprint()), run.config.batch_size,
                                 run.config.seq_len, kernels_text(report));
  text += fmt::format("With each launch at its median of {1} steps, a step takes {0}: {2:.1f} tokens/s.\n",
                      time_text(profile.total_us()), report.step.steps, *run.tokens_per_s);
  for (const Category category : {Category::attention, Category::ffn, Category::norm, Category::other})
    text += fmt::format("{} {}, ", to_string(category),
                        percent_text(profile.time_us(category) / profile.total_us()));
  text += fmt::format("so it is {}.\n", to_string(*run.bottleneck));
  if (run.hardware.bandwidth_gbs && run.hardware.tflops) {
    text += fmt::format(
        "The roofline is at {:.1f} GB/s and {:.2f} TFLOPS in F32; caches and 8-bit arithmetic can pass it.\n",
        *run.hardware.bandwidth_gbs, *run.hardware.tflops);
  }
  if (report.predicted) text += advisor::comparison_text(*report.predicted, *run.tokens_per_s) + ".\n";
  text += "\nLeft out:\n";
  for (const std::string& line : report.step.left_out) text += "  " + printable(line) + "\n";
  return text;
}

}  // namespace

std::optional<double> ProfileReport::roofline_share(const KernelTime& kernel) const {
  const advisor::Hardware& hardware = run().hardware;
  if (!hardware.bandwidth_gbs || kernel.time_us <= 0) return {};
  const double arithmetic_us = hardware.tflops ? kernel.flops / *hardware.tflops / 1e6 : 0;
  return std::max(kernel.bytes / *hardware.bandwidth_gbs / 1e3, arithmetic_us) / kernel.time_us;
}

int profile_command(const Arguments& given) {
  const Arguments arguments = for_one_run(given);
  Model model = resolve_work(arguments);
  if (model.problems.empty()) refuse(model.name + ": there is nothing to profile");
  if (arguments.trace) check_output(*arguments.trace, arguments.operands);
  const advisor::Advisor advisor = open_advisor(arguments);
  Tuner tuner = open_timing_tuner(arguments);
  const DeviceKind kind = tuner.limits().kind;
  skip_unfit(model, arguments, tuner.limits(), tuner.device().id);
  const advisor::RunConfig config = config_of(model, arguments, kind);
  const std::vector<Task> tasks = tasks_of(model, arguments, kind);

  const StepProfile step = profile_step(tuner, model, tasks);
  advisor::Collector collector;
  if (!collector.record(step.profile, config, advisor::hardware_of_device(tuner)))
    throw Error(ErrorKind::failed, "the step took no time that the device's clock can tell");
  if (arguments.trace) write_file_atomically(*arguments.trace, step.profile.trace_json());
  // A step with a part left out, or with the kernels that --kernel allows, says little of the model's speed.
  const bool lacks_weights = std::ranges::any_of(
      model.skipped, [](const Skipped& item) { return item.why.starts_with("its type is"); });
  const bool is_whole =
      !lacks_weights && (!model.has_layers || std::ranges::count(tasks, "attention", &Task::op) != 0);
  if (step.disturbed)
    note("other work interrupted every step, so these times are too long, and are not kept for the advisor");
  try {
    if (is_whole && !step.disturbed && arguments.kernels.empty() && !cache_or_none(arguments).empty())
      collector.save(cache_or_none(arguments), note);
  } catch (const Error& error) {
    note(fmt::format("this profile was not kept for `kiln train`: {}", error.what()));
  }

  const std::optional<advisor::Prediction> prediction = advisor.predict(collector.samples().front());
  const ProfileReport report{
      model, tasks, step, collector,
      prediction && prediction->mape ? std::optional(prediction->tokens_per_s) : std::nullopt};
  print(arguments.json ? profile_json(report) : profile_text(report));
  return 0;
}

}  // namespace kiln::cli
