#include "kiln/source_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "jit/compile/plain.hpp"
#include "jit/compile/source.hpp"
#include "jit/formats/invalidity.hpp"
#include "jit/formats/text.hpp"
#include "jit/measure/guarded.hpp"
#include "jit/source/arguments.hpp"
#include "jit/source/variants.hpp"
#include "jit/support/hash.hpp"
#include "jit/tuner/resolve.hpp"
#include "kiln/tuner.hpp"

namespace kiln {
namespace {

using detail::Passed;

constexpr std::size_t most_call_bytes = 4096;

void require(bool condition, const SourceKernel& kernel, const std::string& why) {
  if (!condition)
    throw Error(ErrorKind::invalid_input,
                fmt::format("kernel {}: {}", detail::quoted_text(kernel.name), why));
}

Passed::Kind kind_of(const Argument& argument, std::size_t bytes) {
  using enum Passed::Kind;
  if (argument.use != Use::scalar) return argument.use == Use::local ? local : pointer;
  if (bytes != bytes_of(argument.type) || argument.type == DataType::f16 || argument.type == DataType::bf16)
    return other_value;
  return argument.type == DataType::f32 || argument.type == DataType::f64 ? real : integer;
}

// The Call is the workspace, and then each argument at a multiple of 8 bytes.
std::shared_ptr<detail::PlainKernel> plain_kernel(const SourceKernel& kernel) {
  require(detail::is_made_of(kernel.name, ":<>, -*"), kernel, "that is no name of a function");
  const bool has_source = !kernel.file.empty() || !kernel.text.empty();
  require(has_source || kernel.generate, kernel, "it has neither a file nor a text");
  require(kernel.arguments.size() <= detail::Linkage::most_arguments, kernel, "it has over 128 arguments");
  auto plain = std::make_shared<detail::PlainKernel>(detail::PlainKernel{
      kernel.language, kernel.name, kernel.file, has_source ? kernel.text : "\n", {}, 0, sizeof(Workspace)});
  for (const Argument& argument : kernel.arguments) {
    const std::size_t bytes = detail::checked_bytes(argument);
    const Passed::Kind kind = kind_of(argument, bytes);
    require(kind != Passed::Kind::local || kernel.language == Language::opencl, kernel,
            "only OpenCL has local arguments; set shared_bytes");
    plain->arguments.push_back(
        {kind, plain->call_bytes, kind == Passed::Kind::pointer ? sizeof(void*) : bytes});
    if (kind != Passed::Kind::local) plain->call_bytes += (plain->arguments.back().bytes + 7) / 8 * 8;
    if (std::ranges::count(kernel.constants, argument.name, &Constant::name) == 0)
      plain->least_arguments = plain->arguments.size();
  }
  require(plain->call_bytes <= most_call_bytes, kernel, "its scalars have over 4 KiB");
  return plain;
}

Case case_of(const SourceKernel& kernel, const detail::PlainKernel& plain, bool has_reference) {
  Case made{"with the given arguments", 1, Bytes(plain.call_bytes), {}, {}};
  for (std::size_t i = 0; i < kernel.arguments.size(); ++i) {
    const Argument& argument = kernel.arguments[i];
    const auto& [kind, offset, bytes] = plain.arguments[i];
    if (kind == Passed::Kind::pointer) add_array(made, offset, argument, has_reference);
    for (std::size_t at = 0; argument.use == Use::scalar && at < bytes; ++at)
      made.call[offset + at] = argument.data[at % argument.data.size()];
  }
  return made;
}

// Other data may need another winner, and other answers must be checked anew.
std::string hash_of_data(const SourceKernel& kernel) {
  const auto hash = [](const Bytes& bytes) {
    return detail::hash_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  std::string text;
  for (const Argument& argument : kernel.arguments) {
    const Tolerance tolerance = argument.tolerance.value_or(Tolerance{-1});
    text += fmt::format("{},{},{},{},{},{},{},{};", static_cast<int>(argument.use),
                        static_cast<int>(argument.type), argument.count, hash(argument.data),
                        hash(argument.expected), tolerance.absolute, tolerance.relative, tolerance.total);
  }
  for (const Constant& constant : kernel.constants) text += constant.name + hash(constant.bytes);
  return detail::hash_text(text);
}

bool has_expected_values(const SourceKernel& kernel) {
  return std::ranges::any_of(kernel.arguments,
                             [](const Argument& argument) { return !argument.expected.empty(); });
}

Cost cost_of(const Case& only) {
  Cost cost;
  for (const Array& input : only.inputs) cost.bytes += static_cast<double>(input.bytes);
  for (const Output& output : only.outputs) cost.bytes += static_cast<double>(output.array.bytes);
  cost.held = 2 * cost.bytes;
  return cost;
}

Family family_of(const SourceKernel& kernel, const std::shared_ptr<const detail::Variants>& variants) {
  using Limits = const DeviceLimits&;
  return {.name = kernel.name,
          .runs_on = kernel.language == Language::c ? DeviceKind::cpu : DeviceKind::gpu,
          .axes = variants->axes(),
          .code = [variants](const Point& point) { return variants->code(point); },
          .start = [variants](std::int64_t, Limits) { return variants->start(); },
          .fits = [variants](const Point& point, std::int64_t, Limits) { return variants->fits(point); },
          .plan = [variants](const Point& point, std::int64_t, Limits) { return variants->plan(point); },
          .workspace = [](std::int64_t, Limits) { return std::size_t{0}; },
          .compiler_options = kernel.compiler_options,
          .constants = kernel.constants,
          .plain = plain_kernel(kernel)};
}

Task task_of(const SourceKernel& kernel, const std::shared_ptr<const detail::Variants>& variants) {
  Family family = family_of(kernel, variants);
  // Where nothing is compared, no reference is missing.
  const bool has_reference =
      has_expected_values(kernel) || std::ranges::none_of(kernel.arguments, [](const Argument& argument) {
        return argument.use == Use::out || argument.use == Use::in_out;
      });
  const auto only = std::make_shared<const Case>(case_of(kernel, *family.plain, has_reference));
  const Cost cost = cost_of(*only);
  const std::string data = hash_of_data(kernel);
  return {.op = "source",
          .quant = kernel.name,
          .extent_name = "launches",
          .shape = {{"bytes", static_cast<std::int64_t>(cost.bytes)}},
          .settings = {{"file", std::filesystem::path(kernel.file).filename().string()},
                       {"data", data.substr(0, 16)},
                       {"rules", variants->hash().substr(0, 16)}},
          .contract = "plain 1 " + data + variants->hash(),
          .families = {std::move(family)},
          .workload = [only](std::int64_t, std::uint64_t) { return Workload{{}, {*only}}; },
          .cost = [cost](std::int64_t) { return cost; },
          .has_reference = has_reference};
}

void check_device(const Tuner& tuner, const SourceKernel& kernel) {
  const char* home = kernel.language == Language::c ? "a C function runs on the device cpu"
                     : kernel.language == Language::cuda
                         ? "CUDA runs on a GPU, or to check it on the device emulator"
                         : "OpenCL C runs on an OpenCL device";
  require((kernel.language == Language::c) == (tuner.limits().kind == DeviceKind::cpu), kernel,
          fmt::format("{}, and not on {}", home, tuner.device().id));
}

}  // namespace

Task make_task(const SourceKernel& kernel) {
  return task_of(kernel, std::make_shared<detail::Variants>(kernel));
}

SourceResult tune(Tuner& tuner, const SourceKernel& kernel) {
  const auto variants = std::make_shared<const detail::Variants>(kernel);
  const Task task = task_of(kernel, variants);
  check_device(tuner, kernel);
  detail::Engine& engine = detail::engine_of(tuner);
  const auto lock = engine.lock();
  engine.device()->check_ready();
  detail::Workshop workshop = engine.workshop(task);
  // A source that is missing would else be taken for that of a serving machine.
  if (tuner.options().compile) static_cast<void>(workshop.source_hash());
  const detail::Winner winner = detail::resolve(engine, workshop, 1);

  SourceResult result{detail::result_of(task, winner, tuner.limits()),
                      variants->configuration_of(winner.record.params).value_or(Configuration()),
                      {},
                      has_expected_values(kernel)};
  if (task.has_reference && !result.has_reference) result.notes.emplace_back("no output was compared");
  for (const detail::TrialRecord& trial : winner.record.trials) {
    if (auto configuration = variants->configuration_of(trial.params)) {
      result.all_trials.push_back({std::move(*configuration), trial.time_us,
                                   std::string(detail::invalidity_of(trial.failure)), trial.failure,
                                   trial.measurements});
    }
  }
  return result;
}

std::vector<Bytes> run(Tuner& tuner, const SourceKernel& kernel, const Configuration& configuration) {
  check_device(tuner, kernel);
  require(configuration.size() == kernel.parameters.size(), kernel, "it needs one value for each parameter");
  SourceKernel one = kernel;
  for (std::size_t i = 0; i < configuration.size(); ++i) one.parameters[i].values = {configuration[i]};
  for (Argument& argument : one.arguments) {
    if (argument.use == Use::scalar || argument.use == Use::local) continue;
    argument = {argument.name, Use::scratch, argument.type, argument.data,
                detail::checked_bytes(argument) / bytes_of(argument.type)};
  }
  const Task task = make_task(one);

  detail::Engine& engine = detail::engine_of(tuner);
  const auto lock = engine.lock();
  detail::Device& device = *engine.device();
  device.check_ready();
  detail::Workshop workshop = engine.workshop(task);
  const detail::Space space = workshop.space(1);
  const Candidate only = require_defaults(task, space).front();
  engine.build(workshop, {&only, 1});
  const detail::Runnable variant = engine.load_built(workshop, space, only);
  engine.make_rig(workshop, 1, false)->check(variant);  // in a worker, so that a crash costs only that

  Case staged = std::move(task.workload(1, 0).cases.front());
  std::vector<detail::GuardedArray> arrays;
  for (const Output& output : staged.outputs) arrays.emplace_back(device, output.array).point(staged.call);
  const detail::Module& module = *module_of(device, variant);
  device.run([&](Stream stream) { module.launch(variant.plan(1), staged.call.data(), stream); });
  std::vector<Bytes> after;
  auto next = arrays.begin();
  after.reserve(one.arguments.size());
  for (const Argument& argument : one.arguments)
    after.push_back(argument.use == Use::scratch ? (next++)->read() : argument.data);
  return after;
}

}  // namespace kiln
