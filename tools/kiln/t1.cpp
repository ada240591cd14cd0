#include "tools/kiln/t1.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kiln/names.hpp"
#include "kiln/t1.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/json.hpp"
#include "tools/kiln/table.hpp"
#include "tools/kiln/values.hpp"
#include "tools/kiln/work.hpp"

namespace kiln::cli {
namespace {

constexpr std::size_t most_rows = 10;
constexpr std::size_t most_values_shown = 16;
constexpr int default_t1_samples = 4;

// What is wrong in a description may show only when it is put to use.
template <class Work>
auto naming_the_file(const Arguments& arguments, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input && error.kind() != ErrorKind::failed) throw;
    throw Error(error.kind(), arguments.operands[0] + ": " + error.what());
  }
}

bool is_about_comparing(const Field& setting) { return same_name(setting.name, "compare"); }

bool compares(const Arguments& arguments) {
  if (arguments.settings.empty()) return true;
  const std::string value = to_string(arguments.settings.back().value);
  if (value != "0" && value != "1") refuse("--set compare takes true or false");
  return value == "1";
}

T1Problem problem_of(const Arguments& arguments) {
  T1Problem problem = read_t1(arguments.operands[0], arguments.options.seed);
  if (compares(arguments)) return problem;
  for (Argument& argument : problem.kernel.arguments) {
    if (argument.use != Use::out && argument.use != Use::in_out) continue;
    argument.use = Use::scratch;
    argument.expected.clear();
  }
  return problem;
}

Tuner tuner_for(const SourceKernel& kernel, Options options) {
  if (options.device.empty() && kernel.language != Language::cuda)
    options.device = kernel.language == Language::c ? "cpu" : "opencl:0";
  options.progress = [name = kernel.name](const Progress& progress) {
    show_progress(progress.fraction, fmt::format("{}, {}", name, count_text(progress.trials, "trial")));
  };
  Tuner tuner = open_tuner(options);
  if (kernel.language == Language::cuda && tuner.limits().kind == DeviceKind::cpu)
    refuse(kernel.file + " is CUDA, which needs a GPU; with none, --device emulator checks its variants");
  return tuner;
}

std::string configuration_text(const SourceKernel& kernel, const Configuration& configuration) {
  std::string text;
  for (std::size_t i = 0; i < configuration.size(); ++i)
    text += fmt::format("{}{}={}", i == 0 ? "" : " ", kernel.parameters[i].name, to_string(configuration[i]));
  return printable(text);
}

// A compiler's log starts with a line that says only that it failed.
std::string gist_of(const std::string& failure) {
  const std::size_t error = failure.find("error", failure.find('\n'));
  const std::size_t start = error == std::string::npos ? 0 : failure.rfind('\n', error) + 1;
  return printable(failure.substr(start, failure.find('\n', start) - start));
}

std::string trials_text(const SourceKernel& kernel, const SourceResult& result) {
  std::vector<SourceTrial> passed = result.all_trials;
  std::erase_if(passed, [](const SourceTrial& trial) { return !trial.failure.empty(); });
  std::ranges::stable_sort(passed, {}, &SourceTrial::time_us);
  Table table({">time", "parameters"});
  for (const SourceTrial& trial : std::span(passed).first(std::min(passed.size(), most_rows)))
    table.add({time_text(trial.time_us), configuration_text(kernel, trial.configuration)});
  const std::size_t failed = result.all_trials.size() - passed.size();
  std::string text = fmt::format("{}\n{} passed, and {} failed{}\n", table.text(),
                                 count_text(passed.size(), "variant"), failed, failed != 0 ? ":" : ".");
  std::size_t shown = 0;
  for (const SourceTrial& trial : result.all_trials) {
    if (!trial.failure.empty() && shown++ < most_rows)
      text +=
          fmt::format("  {}: {}\n", configuration_text(kernel, trial.configuration), gist_of(trial.failure));
  }
  return text + (shown > most_rows ? "  (--json has them all)\n" : "");
}

std::string tuned_text(const Tuner& tuner, const SourceKernel& kernel, const SourceResult& result,
                       bool compared) {
  std::string text = fmt::format("{} on {} ({})\n\n{}", printable(kernel.name), tuner.device().id,
                                 printable(tuner.device().name),
                                 result.all_trials.empty() ? "" : trials_text(kernel, result));
  text += fmt::format("Winner ({}): {}, {}", to_string(result.source),
                      configuration_text(kernel, result.best), time_text(result.time_us));
  if (result.time_us && result.default_us)
    text += fmt::format(", a gain of {:.2f}x over the default", *result.default_us / *result.time_us);
  text += ".\n";
  for (const std::string& remark : result.notes) text += fmt::format("Note: {}.\n", printable(remark));
  if (!result.has_reference && compared &&
      std::ranges::count(result.all_trials, "correctness", &SourceTrial::outcome) != 0)
    text += "If parameters are meant to change the results, tune with --set compare=false.\n";
  return text + fmt::format("Compiled {}.\n", count_text(tuner.compiled(), "variant"));
}

}  // namespace

bool names_t1(const Arguments& arguments) {
  if (arguments.operands.size() != 1 || !looks_like_t1(arguments.operands[0])) return false;
  if (arguments.model || arguments.op || arguments.quant || !arguments.shape.empty() ||
      !arguments.batches.empty() || arguments.tensor_parallel || arguments.context || arguments.kv_type ||
      !std::ranges::all_of(arguments.settings, is_about_comparing) || !arguments.kernels.empty() ||
      arguments.options.deterministic) {
    read_t1_space(arguments.operands[0]);
    refuse(
        arguments.operands[0] +
        " describes its own kernel and sizes; leave out the flags that choose a model's or an operation's");
  }
  return true;
}

Task t1_task(const Arguments& arguments) {
  const SourceKernel kernel = problem_of(arguments).kernel;
  return naming_the_file(arguments, [&] { return make_task(kernel); });
}

int space_of_t1(const Arguments& arguments) {
  const SourceKernel kernel = read_t1_space(arguments.operands[0]);
  for (const std::string& arch : arguments.archs) limits_of_arch(arch);
  const std::uint64_t valid = naming_the_file(arguments, [&] { return count_valid(kernel); });
  if (arguments.json) {
    print(source_space_json(kernel, valid));
    return 0;
  }
  Table table({"parameter", ">count", "values"});
  long double points = 1;
  for (const Tunable& parameter : kernel.parameters) {
    std::string values;
    for (std::size_t i = 0; i < parameter.values.size(); ++i) {
      if (i < most_values_shown || i + 1 == parameter.values.size())
        values += (i == 0 ? "" : ", ") + to_string(parameter.values[i]);
      if (i == most_values_shown && i + 1 < parameter.values.size()) values += ", ...";
    }
    table.add({parameter.name, std::to_string(parameter.values.size()), values});
    points *= parameter.values.size();
  }
  print(fmt::format("{}\n\n{}\n{} of {:.20g} points are valid.\n", printable(kernel.name), table.text(),
                    valid, points));
  return 0;
}

int tune_t1(const Arguments& arguments) {
  const T1Problem problem = problem_of(arguments);
  Options options = arguments.options;
  if (!options.budget_s && !options.trials) {
    options.budget_s = problem.budget_s;
    options.trials = problem.trials;
  }
  Tuner tuner = tuner_for(problem.kernel, options);
  const SourceResult result = naming_the_file(arguments, [&] { return tune(tuner, problem.kernel); });
  print(arguments.json ? source_tune_json(tuner.device(), tuner.compiled(), problem.kernel, result)
                       : tuned_text(tuner, problem.kernel, result, compares(arguments)));
  return 0;
}

int verify_t1(const Arguments& arguments) {
  const SourceKernel kernel = problem_of(arguments).kernel;
  const Task task = naming_the_file(arguments, [&] { return make_task(kernel); });
  Tuner tuner = tuner_for(kernel, arguments.options);
  const Verification found = naming_the_file(
      arguments, [&] { return tuner.verify(task, arguments.options.trials.value_or(default_t1_samples)); });
  Verified verified{found.checked, found.max_nmse, found.kernels, {}};
  for (const Failure& failure : found.failures) verified.failures.push_back({&task, failure});
  print(arguments.json ? verify_json(tuner.device(), verified, {})
                       : fmt::format("Checked {} on {}; {} failed.\n", count_text(found.checked, "variant"),
                                     tuner.device().id, found.failures.size()));
  if (!compares(arguments)) note("no output was compared");
  if (!task.has_reference) note("there is no reference: variants were compared with the default one");
  for (const Failure& failure : found.failures)
    note(fmt::format("{} failed: {}", to_string(failure.params), failure.why));
  return found.failures.empty() ? 0 : 1;
}

int prebuild_t1(const Arguments& arguments) {
  if (arguments.archs.empty()) refuse("--arch LIST is missing: such as sm_80,sm_90, or native for this CPU");
  const std::string& out = required(arguments.out, "--out FILE");
  const SourceKernel kernel = problem_of(arguments).kernel;
  check_output(out, {arguments.operands[0], kernel.file}, "the kernel or its description");
  const Prebuilt prebuilt = naming_the_file(arguments, [&] {
    return prebuild({make_task(kernel)}, arguments.archs, out, with_warnings(arguments.options));
  });
  print(arguments.json
            ? prebuild_json(prebuilt, {})
            : fmt::format("Wrote {} for {} to {} ({}).\n", count_text(prebuilt.variants, "variant"),
                          fmt::join(arguments.archs, ", "), printable(out), size_text(prebuilt.bytes)));
  return 0;
}

}  // namespace kiln::cli
