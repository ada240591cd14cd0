// Picks the variants that an exported header holds.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "jit/cache/record_set.hpp"
#include "jit/device/cpu/isa.hpp"
#include "jit/formats/header_text.hpp"
#include "jit/measure/objective.hpp"
#include "jit/tuner/buckets.hpp"
#include "jit/tuner/deterministic.hpp"
#include "jit/tuner/engine.hpp"
#include "kiln/error.hpp"
#include "kiln/export.hpp"
#include "kiln/request.hpp"

namespace kiln {
namespace {

using detail::Record;

// Winners that were measured on this device are preferred to others of the same target.
std::string device_of(Options options) {
  if (options.device.empty()) options.device = "cpu";
  const auto device = detail::open_device(options);
  return fmt::format("{} x {}", device->info().name, device->limits().compute_units);
}

void add_target(std::vector<detail::ExportedTarget>& targets, const detail::Target& target) {
  if (std::ranges::count(targets, target.name, &detail::ExportedTarget::name) != 0) return;
  const auto& sets = detail::instruction_sets();
  const auto place = [&](const std::string& name) {
    return std::ranges::find(sets, name, &detail::Isa::name);
  };
  const auto isa = place(target.name);
  targets.push_back(
      {target.name, target.limits.arch, isa != sets.end() ? isa->flags : std::vector<std::string>{}});
  std::ranges::sort(targets, {}, [&](const detail::ExportedTarget& each) {
    return std::tuple(place(each.name), -each.arch, each.name);
  });
}

void check_exportable(const Task& task) {
  if (task.problem_value.empty() ||
      std::ranges::any_of(task.families, [](const Family& family) { return !family.variant; })) {
    throw Error(
        ErrorKind::invalid_input,
        fmt::format("{} is not made of kernel policies, so it has no Variant types to export", task.op));
  }
}

// A program may export without the headers that the JIT would read.
bool is_of_older_sources(const Record& record, detail::Workshop& workshop) {
  try {
    return record.source_hash != workshop.source_hash();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

struct HeaderWriter::State {
  explicit State(const Options& given)
      : options(given),
        device(device_of(given)),
        store(detail::open_store(given)),
        bundled(detail::read_bundles(given)) {}

  std::optional<Record> find_winner(detail::Workshop& workshop, const detail::Space& space) {
    detail::RecordKey key = workshop.key(space.extent());
    key.objective = detail::Objective(options).key();
    std::vector<Record> records = store.find_related(key);
    std::ranges::copy_if(bundled.records, std::back_inserter(records), [&](const Record& record) {
      return record.key.op == key.op && record.key.shape == key.shape;
    });
    std::erase_if(records, [&](const Record& record) {
      key.device = record.key.device;
      return key.device.empty() || record.key != key || !space.find(record.kernel, record.params);
    });
    if (records.empty()) return std::nullopt;
    return std::ranges::max(records, {}, [&](const Record& record) {
      return std::tuple(!is_of_older_sources(record, workshop), record.key.device == device,
                        detail::is_settled(record), record.trials.size());
    });
  }

  detail::ExportedVariant choose(detail::Workshop& workshop, const std::string& target, std::int64_t extent) {
    const Task& task = workshop.task();
    const detail::Space space = workshop.space(extent);
    const std::optional<Record> winner = find_winner(workshop, space);
    const Candidate candidate =
        winner ? *space.find(winner->kernel, winner->params) : detail::require_defaults(task, space).front();
    std::string remark =
        winner ? "the winner on " + winner->key.device : "the default, neither checked nor timed";
    const bool outdated = winner && is_of_older_sources(*winner, workshop);
    if (outdated) remark += ", from older sources";
    if (winner && winner->time_us) remark += fmt::format(", {:.4g} us", *winner->time_us);
    if ((!winner || outdated) && options.log) {
      options.log(LogLevel::warning, fmt::format("{} on {}: exporting {}; tune it there first",
                                                 detail::describe(task, extent), target, remark));
    }
    const Family& family = task.families[candidate.family];
    if (!family.compiler_options.empty())
      remark += fmt::format("; compile it with {}", fmt::join(family.compiler_options, " "));
    for (const Constant& constant : family.constants)
      remark += fmt::format("; fill {} yourself", constant.name);
    return {family.variant(candidate.point),
            fmt::format("{}, {}={}: {}, {}", target, task.extent_name, extent, family.name, remark)};
  }

  detail::ExportedProblem& problem_of(const Task& task) {
    const std::string label = fmt::format("{} {} {}", task.op, task.quant, to_string(task.shape));
    for (detail::ExportedProblem& problem : exported.problems) {
      if (problem.label == label && problem.value == task.problem_value) return problem;
    }
    return exported.problems.emplace_back(
        detail::ExportedProblem{label, task.problem_value, task.extent_name});
  }

  Options options;
  std::string device;
  detail::Store store;
  detail::Bundle bundled;
  detail::Exported exported;
};

HeaderWriter::HeaderWriter(const Options& options) {
  detail::check_options(options);
  state_ = std::make_shared<State>(options);
}

int HeaderWriter::add(const Task& task, const std::string& arch) {
  check_exportable(task);
  const Options& options = state_->options;
  detail::FoundTarget found = detail::find_target(arch);
  if (found.backend != &detail::cpu_backend() && found.backend != &detail::cuda_backend()) {
    throw Error(ErrorKind::invalid_input,
                fmt::format("a header is built by c++ or nvcc, so it cannot be exported for {}; name an "
                            "architecture such as native or sm_90",
                            arch));
  }
  DeviceLimits& limits = found.target.limits;
  if (limits.kind == DeviceKind::cpu && options.threads > 0) limits.compute_units = options.threads;
  const Task served = options.deterministic ? detail::deterministic_task(task, limits) : task;
  detail::Workshop workshop(served, *found.backend, found.target, options.include_dirs);
  std::map<std::int64_t, detail::ExportedVariant> chosen;
  for (const std::int64_t extent : detail::bucket_extents(task.extent))
    chosen.emplace(extent, state_->choose(workshop, found.target.name, extent));

  detail::Exported& exported = state_->exported;
  add_target(exported.targets, found.target);
  exported.headers.insert(task.families.front().headers.front());  // the quant type's
  const std::string op = task.op.substr(0, task.op.find(':'));
  const std::vector<OperationInfo>& built_in = operations();
  if (task.problem_value.starts_with("kiln::") && std::ranges::count(built_in, op, &OperationInfo::name) != 0)
    exported.headers.insert(fmt::format("kiln/operations/{}.hpp", op));
  auto& variants = state_->problem_of(task).variants[found.target.name];
  const std::size_t before = variants.size();
  variants.merge(chosen);
  return static_cast<int>(variants.size() - before);
}

std::string HeaderWriter::text(const std::string& name_space,
                               const std::vector<std::string>& includes) const {
  return detail::header_text(state_->exported, name_space, includes);
}

}  // namespace kiln
