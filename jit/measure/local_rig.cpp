#include "jit/measure/local_rig.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "jit/measure/compare.hpp"
#include "jit/measure/contention.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t compared_weight_bytes = std::size_t{256} << 10;
constexpr std::size_t compared_input_bytes = std::size_t{4} << 20;
constexpr std::size_t in_place_bytes = std::size_t{1} << 20;  // of all copies, which should stay in a cache

// A KV cache is only written, with the same values each time.
bool is_in_place(const Output& output) {
  return !output.array.pattern.empty() &&
         (output.answer ? output.answer->restored : output.scattered_type < 0);
}

// Each timed launch gets a fresh copy of the outputs that it updates, so this is also their number.
int launches_per_reset(const Case& timed) {
  std::size_t bytes = 0;
  for (const Output& output : timed.outputs)
    bytes += is_in_place(output) ? GuardedArray::footprint(output.array) : 0;
  if (bytes == 0) return std::numeric_limits<int>::max();
  return static_cast<int>(std::clamp<std::size_t>(in_place_bytes / bytes, 1, 128));
}

}  // namespace

LocalRig::LocalRig(Device& device, std::shared_ptr<const Workload> workload, std::size_t workspace_bytes,
                   bool cold)
    : device_(device),
      workload_(std::move(workload)),
      workspace_array_{"the workspace", 0, workspace_bytes, {}},
      workspace_(device, workspace_array_),
      launches_per_reset_(launches_per_reset(workload_->cases.front())) {
  std::size_t one_copy = 0;
  for (const Array& array : workload_->weights) one_copy += GuardedArray::footprint(array);
  if (cold && one_copy != 0) copies_ = (cold_bytes(device.info()) + one_copy - 1) / one_copy;
  for (const Array& array : workload_->weights) weights_.emplace_back(device, array, copies_);

  const Workspace workspace{workspace_.data(), workspace_bytes};
  for (const Case& source : workload_->cases) {
    Staged& staged = cases_.emplace_back(Staged{&source, source.call, {}, {}});
    std::memcpy(staged.call.data(), &workspace, sizeof workspace);
    for (const Array& input : source.inputs) staged.inputs.emplace_back(device, input).point(staged.call);
    for (const Output& output : source.outputs) {
      const bool rotates = cases_.size() == 1 && is_in_place(output);
      staged.outputs.emplace_back(device, output.array, rotates ? launches_per_reset_ : 1,
                                  output.answer ? GuardedArray::number_byte : GuardedArray::nan_byte);
    }
  }
}

double LocalRig::check(const Runnable& variant) {
  double nmse = 0;
  for (Staged& staged : cases_) {
    try {
      const double found = check_case(variant, staged);
      if (&staged == cases_.data()) nmse = found;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_variant) throw;
      // Whatever it did to the inputs must not be held against the next variant.
      for (const GuardedArray& array : weights_) array.reset();
      for (const GuardedArray& array : staged.inputs) array.reset();
      throw Error(ErrorKind::bad_variant, fmt::format("{} ({})", error.what(), staged.source->name));
    }
  }
  return nmse;
}

double LocalRig::check_case(const Runnable& variant, Staged& staged) {
  workspace_.reset();
  std::vector<Bytes> before;
  for (const GuardedArray& output : staged.outputs) {
    output.reset();
    output.point(staged.call);
    before.push_back(staged.source->outputs[before.size()].answer ? Bytes() : output.read());
  }
  for (const GuardedArray& array : weights_) array.point(staged.call);
  for (const GuardedArray& array : staged.inputs) array.point(staged.call);
  const Plan plan = variant.plan(staged.source->extent);
  const Module& module = *module_of(device_, variant);
  device_.run([&](Stream stream) { module.launch(plan, staged.call.data(), stream); });

  workspace_.check_guards();
  for (const GuardedArray& array : weights_) array.check_unchanged(compared_weight_bytes);
  for (const GuardedArray& array : staged.inputs) array.check_unchanged(compared_input_bytes);
  for (const GuardedArray& array : staged.outputs) array.check_guards();
  return judge(variant, staged, before);
}

double LocalRig::judge(const Runnable& variant, Staged& staged, const std::vector<Bytes>& before) {
  double nmse = 0;
  std::vector<Bytes> found(staged.outputs.size());
  for (std::size_t i = 0; i < staged.outputs.size(); ++i) {
    const Output& output = staged.source->outputs[i];
    if (output.answer && !output.answer->compared) continue;
    Bytes after = staged.outputs[i].read();
    if (!output.answer) {
      nmse = std::max(nmse, compare(output, before[i], after, variant.precision));
    } else if (!output.answer->values.empty()) {
      nmse = std::max(nmse, compare_whole(output, output.answer->values, after));
    } else if (!staged.first_found.empty()) {
      nmse = std::max(nmse, compare_whole(output, staged.first_found[i], after));
    } else {
      found[i] = std::move(after);
    }
  }
  if (staged.first_found.empty()) staged.first_found = std::move(found);
  return nmse;
}

void LocalRig::restore_outputs(int copies) {
  Staged& staged = cases_.front();
  for (std::size_t i = 0; i < staged.outputs.size(); ++i) {
    const GuardedArray& array = staged.outputs[i];
    const Output& output = staged.source->outputs[i];
    array.point(staged.call);
    if (!is_in_place(output)) continue;
    array.reset();
    for (int copy = 1; copy < copies; ++copy)
      device_.copy(array.data(copy), array.data(), output.array.bytes);
  }
}

Lap LocalRig::time(const Runnable& variant, int launches) {
  Staged& staged = cases_.front();
  const Plan plan = variant.plan(staged.source->extent);
  const Module& module = *module_of(device_, variant);
  const auto launch_one = [&](int number, Stream stream) {
    next_copy_ = (next_copy_ + 1) % copies_;  // check() leaves copy 0 warm
    for (const GuardedArray& array : weights_) array.point(staged.call, next_copy_);
    for (std::size_t i = 0; i < staged.outputs.size(); ++i) {
      if (is_in_place(staged.source->outputs[i])) staged.outputs[i].point(staged.call, number);
    }
    module.launch(plan, staged.call.data(), stream);
  };
  std::optional<WaitWatch> waits;
  if (!device_.is_asynchronous()) waits.emplace();
  double total = 0;
  for (int left = launches; left > 0; left -= launches_per_reset_) {
    const int count = std::min(left, launches_per_reset_);
    restore_outputs(count);
    total += device_.time([&](Stream stream) {
      for (int number = 0; number < count; ++number) launch_one(number, stream);
    });
  }
  return {total / launches, !waits || waits->spared(total)};
}

}  // namespace kiln::detail
