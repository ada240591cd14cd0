// Runs a model's decoding step on generated weights, under a profiler.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "jit/measure/contention.hpp"
#include "jit/measure/guarded.hpp"
#include "jit/profile/schedule.hpp"
#include "jit/support/stopwatch.hpp"
#include "kiln/tuner.hpp"

namespace kiln {
namespace {

using detail::GuardedArray;
using detail::ScheduledLaunch;

constexpr std::size_t least_steps = 3;
constexpr std::size_t most_steps = 10'000;
constexpr double longest_overrun = 3;  // times the seconds asked for, in search of undisturbed steps

// One problem, ready to launch on any of several copies of its weights.
class StagedProblem {
 public:
  StagedProblem(AnyPrepared prepared, detail::Device& device, const Task& task, std::size_t copies)
      : prepared_(std::move(prepared)), workload_(task.workload(task.extent.max, 1)), copies_(copies) {
    workload_.cases.resize(1);
    Case& timed = workload_.cases.front();
    for (const Array& array : workload_.weights) weights_.emplace_back(device, array, copies);
    for (const Array& array : timed.inputs) others_.emplace_back(device, array).point(timed.call);
    for (const Output& output : timed.outputs) others_.emplace_back(device, output.array).point(timed.call);
  }

  [[nodiscard]] const AnyPrepared& prepared() const { return prepared_; }

  void launch(Profiler& profiler, const ScheduledLaunch& launch, const Workspace& workspace, Stream stream) {
    Case& timed = workload_.cases.front();
    next_ = (next_ + 1) % copies_;
    for (const GuardedArray& array : weights_) array.point(timed.call, next_);
    std::memcpy(timed.call.data(), &workspace, sizeof workspace);
    const Profiler::Scope scope = profiler.scope(launch.category, launch.name, stream);
    prepared_.launch(*reinterpret_cast<Workspace*>(timed.call.data()), timed.extent, stream);
  }

 private:
  AnyPrepared prepared_;
  Workload workload_;
  std::size_t copies_;
  std::size_t next_ = 0;
  std::vector<GuardedArray> weights_;
  std::vector<GuardedArray> others_;
};

// A model's weights evict each other as they would in an engine. Those of a lone operation have a model
// around them that is not here, so it gets enough copies to leave the caches.
std::size_t rounds_of(const Model& model, std::span<const Task> tasks, const DeviceInfo& device) {
  double bytes = 0;
  for (std::size_t i = 0; i < tasks.size(); ++i)
    bytes += tasks[i].cost(tasks[i].extent.max).bytes * static_cast<double>(model.problems[i].step_uses);
  if (device.memory_bytes && bytes > 0.9 * static_cast<double>(*device.memory_bytes)) {
    throw Error(
        ErrorKind::out_of_memory,
        fmt::format("{} does not fit in memory: a step's weights and KV caches take {:.1f} GiB, and {} has "
                    "{:.1f} GiB; take a smaller model, type, context or batch",
                    model.name, bytes / 0x1p30, device.id,
                    static_cast<double>(*device.memory_bytes) / 0x1p30));
  }
  if (model.has_layers) return 1;
  return static_cast<std::size_t>(
      std::ceil(static_cast<double>(detail::cold_bytes(device)) / std::max(bytes, 4096.0)));
}

void check_step(const Model& model, std::span<const Task> tasks, double seconds) {
  const auto refuse = [&](const char* why) {
    throw Error(ErrorKind::invalid_input, model.name + ": " + why);
  };
  if (std::ranges::none_of(model.problems, [](const ModelProblem& problem) { return problem.step_uses > 0; }))
    refuse("its step has nothing to launch");
  if (tasks.size() != model.problems.size()) refuse("a profile needs one task for each of its problems");
  if (std::ranges::count(model.problems, model.problems[0].batch, &ModelProblem::batch) != std::ssize(tasks))
    refuse("a profile is of one batch size");
  if (!std::isfinite(seconds) || seconds < 0) refuse("a profile must take 0 seconds or more");
}

std::vector<std::string> left_out_of(const Model& model) {
  std::vector<std::string> list = {
      "The real weights and activations: all are generated, and no launch reads another's output."};
  if (model.has_layers)
    list.emplace_back(
        "The embedding lookup, residual additions, sampling, and the host's work between launches.");
  std::map<std::string, std::string> by_reason;
  for (const Skipped& skipped : model.skipped) {
    if (skipped.what != "token_embd.weight") by_reason.try_emplace(skipped.why, skipped.what);
  }
  for (const auto& [why, what] : by_reason) list.push_back(fmt::format("{}: {}.", what, why));
  return list;
}

using Steps = std::vector<std::vector<double>>;  // each launch's microseconds, in each

// Leaves out the steps in which a thread waited for a core, unless no others remain.
Steps time_steps(const auto& run_step, double seconds, bool on_cpu, bool& disturbed) {
  Steps all;
  Steps clean;
  const detail::Stopwatch clock;
  const auto time_is_up = [&] {
    return clock.seconds() >= seconds * (clean.size() < least_steps ? longest_overrun : 1);
  };
  while (all.size() < least_steps || (!time_is_up() && all.size() < most_steps)) {
    const detail::WaitWatch waits;
    const detail::Stopwatch step_clock;
    std::vector<double>& times_us = all.emplace_back();
    for (const TimedSpan& span : run_step()) times_us.push_back(span.time_us);
    if (!on_cpu || waits.spared(1e6 * step_clock.seconds())) clean.push_back(times_us);
  }
  disturbed = clean.empty();
  return disturbed ? all : clean;
}

double median_us(const Steps& steps, std::size_t launch) {
  std::vector<double> times_us;
  for (const std::vector<double>& step : steps) times_us.push_back(step[launch]);
  std::ranges::sort(times_us);
  return times_us[times_us.size() / 2];
}

}  // namespace

StepProfile profile_step(Tuner& tuner, const Model& model, std::span<const Task> tasks, double seconds) {
  check_step(model, tasks, seconds);
  Profiler profiler(tuner);
  const std::shared_ptr<detail::Device> device = detail::device_of(tuner);
  const std::size_t rounds = rounds_of(model, tasks, device->info());
  const std::vector<ScheduledLaunch> launches = detail::schedule_step(model);

  // Tuning needs room of its own, so all of it comes before the weights.
  std::map<std::size_t, AnyPrepared> prepared;
  std::size_t workspace_bytes = 0;
  for (const ScheduledLaunch& launch : launches) {
    if (prepared.contains(launch.problem)) continue;
    const AnyPrepared& added =
        prepared.emplace(launch.problem, tuner.prepare(tasks[launch.problem])).first->second;
    workspace_bytes = std::max(workspace_bytes, added.workspace_bytes());
  }
  const Buffer scratch = tuner.allocate(workspace_bytes);
  std::map<std::size_t, StagedProblem> staged;
  for (const auto& [i, ready] : prepared)
    staged.try_emplace(i, ready, *device, tasks[i],
                       rounds * static_cast<std::size_t>(model.problems[i].step_uses));

  const auto run_step = [&] {
    device->run([&](Stream stream) {
      for (const ScheduledLaunch& launch : launches)
        staged.at(launch.problem).launch(profiler, launch, {scratch.data(), scratch.size()}, stream);
    });
    std::vector<TimedSpan> spans = profiler.take().spans;
    if (spans.size() != launches.size())
      throw Error(ErrorKind::failed, model.name + ": not every launch could be timed");
    return spans;
  };
  StepProfile result{
      {.tokens = model.has_layers ? model.problems[0].batch : tasks[0].extent.max, .spans = run_step()},
      {},
      0,
      left_out_of(model)};
  const Steps steps = time_steps(run_step, seconds, !device->is_asynchronous(), result.disturbed);
  result.steps = static_cast<int>(steps.size());

  // An interruption spoils a few launches of almost every step, but rarely the same ones.
  std::vector<TimedSpan>& spans = result.profile.spans;
  for (std::size_t i = 0; i < launches.size(); ++i) {
    const ScheduledLaunch& launch = launches[i];
    spans[i].start_us = result.profile.total_us();
    spans[i].time_us = median_us(steps, i);
    result.profile.category_us.at(static_cast<std::size_t>(launch.category)) += spans[i].time_us;
    const Result& winner = prepared.at(launch.problem).results().back();
    auto kernel = std::ranges::find_if(result.kernels, [&](const KernelTime& each) {
      return each.problem == launch.problem && each.category == launch.category;
    });
    if (kernel == result.kernels.end())
      kernel = result.kernels.insert(
          kernel, {launch.problem, launch.category, winner.kernel, winner.time_us.has_value()});
    ++kernel->launches;
    kernel->time_us += spans[i].time_us;
    kernel->bytes += winner.bytes;
    kernel->flops += winner.flops;
  }
  return result;
}

}  // namespace kiln
