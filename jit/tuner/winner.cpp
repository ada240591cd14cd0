#include "jit/tuner/winner.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "jit/search/space.hpp"

namespace kiln::detail {
namespace {

// The first of these parameters that the kernel has. One that is 0 is switched off.
std::optional<std::int64_t> parameter(const Fields& params, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(params, name, &Field::name);
    const auto* number = found != params.end() ? std::get_if<std::int64_t>(&found->value) : nullptr;
    if (number != nullptr && *number > 0) return *number;
  }
  return std::nullopt;
}

std::int64_t volume(Dim3 size) { return std::int64_t{size.x} * size.y * size.z; }

void describe_launch(const Plan& plan, std::int64_t static_shared_bytes, Result& result) {
  if (plan.count == 0) return;
  const Stage largest = largest_stage(plan);
  result.threads_per_block = volume(largest.block);
  result.grid_size = volume(largest.grid);
  if (!result.block_size) result.block_size = result.threads_per_block;
  const bool dynamic = std::ranges::any_of(plan, [](const Stage& stage) { return stage.shared_bytes != 0; });
  if (dynamic || static_shared_bytes >= 0) result.uses_shared_memory = dynamic || static_shared_bytes > 0;
}

std::string note_on_no_reference(const Task& task, const Record& record, const DeviceLimits& limits) {
  const Space space(task.families, record.key.extent, limits);
  const Candidate standard = space.defaults().at(0);
  const Fields params = space.params(standard);
  const bool failed = std::ranges::any_of(record.trials, [&](const TrialRecord& trial) {
    return trial.kernel == task.families[standard.family].name && trial.params == params &&
           !trial.failure.empty();
  });
  return std::string("there is no reference: variants were compared with ") +
         (failed ? "the first that ran, as the default one failed" : "the default one");
}

}  // namespace

Stage largest_stage(const Plan& plan) {
  return *std::ranges::max_element(plan, {}, [](const Stage& stage) {
    return static_cast<double>(volume(stage.grid)) * static_cast<double>(volume(stage.block));
  });
}

Result result_of(const Task& task, const Winner& winner, const DeviceLimits& limits) {
  // An empty problem borrows the variant for an extent of 1, but none of its figures.
  const std::int64_t extent = std::min<std::int64_t>(winner.record.key.extent, task.extent.max);
  const Record unmeasured{.kernel = winner.record.kernel, .params = winner.record.params};
  const Record& record = extent == 0 ? unmeasured : winner.record;
  Fields shape = task.shape;
  shape.insert(shape.begin(), {task.extent_name, extent});
  const Cost cost = extent == 0 ? Cost{} : task.cost(extent);
  Result result{.op = task.op,
                .quant = task.quant,
                .shape = std::move(shape),
                .settings = task.settings,
                .kernel = record.kernel,
                .params = record.params,
                .time_us = record.time_us,
                .default_us = record.default_us,
                .nmse = record.nmse,
                .trials = static_cast<int>(record.trials.size()),
                .source = winner.origin,
                .bytes = cost.bytes,
                .flops = cost.flops,
                .measurements = record.measurements,
                .notes = record.notes,
                .block_size = parameter(record.params, {"block_size", "block", "tile", "rows"}),
                .unroll_factor = parameter(record.params, {"unroll_factor", "unroll"}),
                .vector_width = parameter(record.params, {"vector_width", "width"})};
  if (!task.has_reference && extent != 0) result.notes.push_back(note_on_no_reference(task, record, limits));
  if (std::ranges::any_of(task.families, [&](const Family& family) {
        return !family.repeatable && family.runs_on == limits.kind && family.name == record.kernel;
      })) {
    result.notes.emplace_back("its kernel declares that a result's bits may differ from run to run");
  }
  if (limits.kind == DeviceKind::gpu) {
    describe_launch(winner.runnable.plan(extent), record.static_shared_bytes, result);
  } else if (!result.vector_width && parameter(record.params, {"vectors"})) {
    result.vector_width = limits.vector_bytes / 4;
  }
  return result;
}

}  // namespace kiln::detail
