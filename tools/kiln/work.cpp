#include "tools/kiln/work.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "kiln/manifest.hpp"
#include "kiln/pack.hpp"
#include "kiln/space.hpp"
#include "tools/kiln/console.hpp"
#include "tools/kiln/values.hpp"

namespace kiln::cli {
namespace {

// `given`, with its names spelled as in `known`.
Fields spelled_as(const Fields& known, const Fields& given, std::string_view what) {
  Fields fields;
  for (const Field& field : given) {
    const std::string& name = find_named(field.name, known, what).name;
    if (std::ranges::count(fields, name, &Field::name) != 0)
      refuse(fmt::format("{} '{}' is given twice", what, name));
    fields.push_back({name, field.value});
  }
  return fields;
}

// Says what the operation's problems look like.
Task typical_task(const std::string& op) {
  const OperationInfo& info = find_operation(op);
  return make_task({info.name, info.typical_quant, info.typical_shape});
}

Model one_operation(const Arguments& arguments, DefaultShape default_shape) {
  if (arguments.tensor_parallel)
    refuse("--tensor-parallel is for models; with --op, give one rank's --shape");
  if (arguments.context || arguments.kv_type)
    refuse("--context and --kv-type are for models; with --op, give --shape context=N and --quant");
  const OperationInfo& info = find_operation(*arguments.op);
  const Fields& defaults = default_shape == DefaultShape::small ? info.small_shape : info.typical_shape;
  const Task typical = typical_task(info.name);
  Fields known = shape_of(typical);
  known.insert(known.end(), typical.settings.begin(), typical.settings.end());
  const Fields given = spelled_as(known, arguments.shape, "shape key");
  const std::string& extent = typical.extent_name;
  if (!arguments.batches.empty() && std::ranges::count(given, extent, &Field::name) != 0) {
    refuse(fmt::format("give {} in --shape or as --batch, but not both", extent));
  }

  Request request{info.name,
                  arguments.quant ? std::string(find_format(*arguments.quant).name) : info.typical_quant};
  Fields assumed = arguments.quant ? Fields{} : Fields{{"quant", request.quant}};
  for (const Field& field : defaults) {
    if (field.name == extent && !arguments.batches.empty()) continue;
    const auto found = std::ranges::find(given, field.name, &Field::name);
    // The typical padding belongs to the typical filter.
    if (field.name == "padding" && found == given.end() &&
        std::ranges::count(given, "filter_height", &Field::name) != 0)
      continue;
    request.fields.push_back(found != given.end() ? *found : field);
    if (found == given.end()) assumed.push_back(field);
  }
  for (const Field& field : given) {
    if (std::ranges::count(defaults, field.name, &Field::name) == 0) request.fields.push_back(field);
  }
  if (!assumed.empty()) note(fmt::format("{}: using {}", info.name, to_string(assumed)));

  Model model{.name = info.name};
  if (arguments.batches.empty()) model.problems.push_back({request});
  for (const std::int64_t batch : std::set(arguments.batches.begin(), arguments.batches.end())) {
    model.problems.push_back({request, batch});
    model.problems.back().request.fields.push_back({extent, batch});
  }
  return model;
}

Model manifest_work(const Arguments& arguments) {
  if (arguments.quant || !arguments.shape.empty() || !arguments.batches.empty() ||
      arguments.tensor_parallel || arguments.context || arguments.kv_type) {
    refuse(arguments.operands[0] +
           " is a manifest, whose problems have their own types and sizes; under tensor "
           "parallelism they are one rank's already");
  }
  return read_manifest(arguments.operands[0]);
}

Model read_model(const Arguments& arguments) {
  if (!arguments.operands.empty() && is_manifest(arguments.operands[0])) return manifest_work(arguments);
  if (!arguments.shape.empty())
    refuse("--shape is for --op alone; a model has its own shapes, and --batch gives m");
  const ModelOptions options = model_options(arguments);
  if (arguments.model) {
    Model model =
        describe_preset(*arguments.model, arguments.quant.value_or(std::string(default_mix)), options);
    if (!arguments.quant) note("using " + model.name);
    return model;
  }
  if (arguments.quant) refuse("--quant is for --model, or --op alone; a file's tensors have their own types");
  return describe_model(GgufFile(arguments.operands[0]), options);
}

Model model_work(const Arguments& arguments) {
  Model model = read_model(arguments);
  if (arguments.context > model.context)
    note(fmt::format("{}: using the model's own context of {}", model.name, model.context));
  if (arguments.op) {
    const std::string& op = find_operation(*arguments.op).name;
    std::erase_if(model.problems, [&](const ModelProblem& problem) { return problem.request.op != op; });
  }
  return model;
}

// Refuses a setting or a kernel that none of the work's operations has.
void check_names(const Model& model, const Arguments& arguments) {
  std::set<std::string> settings;
  std::set<std::string> kernels;
  const auto add_settings = [&](const Task& task) {
    for (const Field& setting : task.settings) settings.insert(setting.name);
  };
  for (const ModelProblem& problem : model.problems) {
    const Task task = make_task(problem.request);
    add_settings(task);
    for (const Family& family : task.families) kernels.insert(family.name);
  }
  if (arguments.names_a_model()) {
    for (const OperationInfo& info : operations()) add_settings(typical_task(info.name));
  }
  for (const Field& setting : arguments.settings)
    match_name(setting.name, {settings.begin(), settings.end()}, "setting");
  for (const std::string& kernel : arguments.kernels)
    match_name(kernel, {kernels.begin(), kernels.end()}, "kernel");
}

// Without the settings and kernels that only other operations have.
Arguments narrowed_to(const Task& task, Arguments arguments) {
  const auto lacks = [](const auto& known, const std::string& name) {
    return std::ranges::none_of(known, [&](const auto& item) { return same_name(name, item.name); });
  };
  std::erase_if(arguments.settings, [&](const Field& setting) { return lacks(task.settings, setting.name); });
  std::erase_if(arguments.kernels, [&](const std::string& kernel) { return lacks(task.families, kernel); });
  return arguments;
}

Task narrowed_task(const Request& request, const Arguments& arguments, DeviceKind kind) {
  return task_of(request, narrowed_to(make_task(request), arguments), kind);
}

Value layout_for(const Value& asked, const Request& request, DeviceKind kind) {
  const auto layouts = enum_names(Layout{});
  std::vector<std::string> names(layouts.begin(), layouts.end());
  names.emplace_back("preferred");
  const std::size_t index = match_name(to_string(asked), names, "layout");
  if (index < layouts.size()) return names[index];
  return names[static_cast<std::size_t>(preferred_layout(find_format(request.quant), kind))];
}

}  // namespace

ModelOptions model_options(const Arguments& arguments) {
  ModelOptions options{.tensor_parallel = arguments.tensor_parallel.value_or(1)};
  if (!arguments.batches.empty()) options.batches = arguments.batches;
  if (arguments.context) options.context = *arguments.context;
  if (arguments.kv_type) options.kv_type = *arguments.kv_type;
  return options;
}

Model resolve_work(const Arguments& arguments, DefaultShape default_shape) {
  if (arguments.operands.size() + (arguments.model ? 1 : 0) > 1 ||
      (!arguments.names_a_model() && !arguments.op)) {
    refuse(
        "give exactly one of: a GGUF file, a manifest, --model NAME (such as qwen2.5-1.5b), or --op NAME "
        "(such as "
        "matmul)");
  }
  Model model = arguments.names_a_model() ? model_work(arguments) : one_operation(arguments, default_shape);
  if (model.problems.empty()) {
    note(fmt::format("{}: nothing to tune, as it holds no {} that kiln can use", model.name,
                     arguments.op.value_or("matrix")));
  } else {
    check_names(model, arguments);
  }
  return model;
}

Task task_of(Request request, const Arguments& arguments, DeviceKind kind) {
  if (!arguments.kernels.empty()) request.kernels = arguments.kernels;
  for (Field setting : spelled_as(typical_task(request.op).settings, arguments.settings, "setting")) {
    if (setting.name == "layout") setting.value = layout_for(setting.value, request, kind);
    std::erase_if(request.fields, [&](const Field& field) { return field.name == setting.name; });
    request.fields.push_back(setting);
  }
  return make_task(request);
}

std::vector<Task> tasks_of(const Model& model, const Arguments& arguments, DeviceKind kind) {
  std::vector<Task> tasks;
  tasks.reserve(model.problems.size());
  for (const ModelProblem& problem : model.problems)
    tasks.push_back(narrowed_task(problem.request, arguments, kind));
  return tasks;
}

bool is_optional(const ModelProblem& problem, const Arguments& arguments) {
  return !arguments.op && problem.request.op != "matmul";
}

void skip_unfit(Model& model, const Arguments& arguments, const DeviceLimits& limits,
                const std::string& where) {
  const auto fits = [&](const Request& request) {
    return std::ranges::any_of(describe_space(narrowed_task(request, arguments, limits.kind), limits),
                               [](const KernelSpace& kernel) { return kernel.valid != 0; });
  };
  for (std::size_t i = 0; i < model.problems.size();) {
    if (is_optional(model.problems[i], arguments) && !fits(model.problems[i].request)) {
      model.skip(i, fmt::format("no kernel fits it on {}; see `kiln space`", where));
    } else {
      ++i;
    }
  }
}

Tuner open_tuner(const Options& options) {
  Tuner tuner(with_warnings(options));
  if (options.device.empty())
    note(fmt::format("using device {} ({})", tuner.device().id, tuner.device().name));
  return tuner;
}

Fields shape_of(const Task& task) {
  Fields shape = task.shape;
  shape.insert(shape.begin(), {task.extent_name, task.extent.max});
  return shape;
}

Fields with_batch(Fields shape, const Fields& settings) {
  const auto batch = std::ranges::find(settings, "batch", &Field::name);
  if (batch != settings.end() && batch->value != Value(std::int64_t{1})) shape.push_back(*batch);
  return shape;
}

std::string label_of(const Task& task) {
  return fmt::format("{} {} {}", task.op, task.quant, to_string(with_batch(shape_of(task), task.settings)));
}

std::string skipped_text(const std::vector<Skipped>& skipped) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const Skipped& item : skipped) by_reason[item.why].push_back(item.what);
  std::string text = skipped.empty() ? "" : "\nSkipped:\n";
  for (const auto& [why, names] : by_reason) {
    const std::string more = names.size() > 1 ? fmt::format(" (and {} more like it)", names.size() - 1) : "";
    text += fmt::format("  {}{}: {}\n", printable(names[0]), more, printable(why));
  }
  return text;
}

void check_output(const std::string& output, const std::vector<std::string>& inputs, std::string_view what) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const std::string& file : inputs) {
    if (fs::equivalent(output, file, ignored)) {
      refuse(fmt::format("{}: writing there would destroy {}; name another file", output, what));
    }
  }
  const fs::path folder = fs::path(output).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, ignored)) {
    throw Error(ErrorKind::failed,
                fmt::format("cannot write {}: there is no folder {}", output, folder.string()));
  }
}

}  // namespace kiln::cli
