#include "bench/sass/counts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "bench/sass/listing.hpp"
#include "bench/sass/traffic.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/compile/scratch.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/backend.hpp"
#include "jit/measure/guarded.hpp"
#include "jit/support/hash.hpp"
#include "kiln/files.hpp"
#include "kiln/space.hpp"

namespace kiln::bench {
namespace {

struct Variant {
  Variant(const Subject& subject, const Request& request)
      : task(make_task(request)),
        limits(limits_of_arch(subject.arch)),
        plan(family().plan(subject.point, task.extent.max, limits)),
        source(detail::variant_source(family(), subject.point, plan.count, {})) {}

  // The CPU may have one of the same name.
  [[nodiscard]] const Family& family() const {
    return *std::ranges::find(task.families, DeviceKind::gpu, &Family::runs_on);
  }

  Task task;
  DeviceLimits limits;
  Plan plan;
  std::string source;
};

Bytes compile(detail::Compiler& compiler, const std::string& source, detail::Store& store) {
  const std::string key = detail::hash_text(compiler.identity() + source);
  if (std::optional<Bytes> binary = store.find_binary(key)) return *std::move(binary);
  Bytes binary = compiler.compile(source);
  store.put_binary(key, binary);
  return binary;
}

struct Traced {
  std::vector<Traffic> stages;
  double watched_bytes = 0;
};

// Watches the arrays that are at least half as large as the largest.
Traced trace_typical_case(const Variant& variant, detail::Store& store) {
  const auto device = detail::emulator_backend().open("", {});
  const Workload workload = variant.task.workload(variant.task.extent.max, 1);
  const Case& typical = workload.cases.front();
  std::vector<Array> inputs = workload.weights;
  inputs.insert(inputs.end(), typical.inputs.begin(), typical.inputs.end());
  const std::size_t largest = std::ranges::max(inputs, {}, &Array::bytes).bytes;

  Traced traced;
  Bytes call = typical.call;
  std::deque<detail::GuardedArray> arrays;
  Watched watched;
  for (const Array& input : inputs) {
    arrays.emplace_back(*device, input).point(call);
    if (2 * input.bytes < largest) continue;
    watched.emplace_back(arrays.back().data(), input.bytes);
    traced.watched_bytes += static_cast<double>(input.bytes);
  }
  for (const Output& output : typical.outputs) arrays.emplace_back(*device, output.array).point(call);
  const std::size_t bytes = variant.family().workspace(variant.task.extent.max, variant.limits);
  const auto memory = device->allocate(bytes);
  const Workspace workspace{memory->data(), bytes};
  std::memcpy(call.data(), &workspace, sizeof workspace);
  traced.stages = trace(compile(*tracing_compiler(), variant.source, store), variant.plan, call.data(),
                        watched, variant.limits);
  return traced;
}

void add_traffic(Counts& counts, const Traffic& traffic, Bound bound) {
  if (traffic.shared_passes > 0)
    counts.bank_conflicts =
        static_cast<double>(traffic.bank_conflicts) / static_cast<double>(traffic.shared_passes);
  if (traffic.sectors == 0) return;
  counts.load_bits = std::ranges::max_element(traffic.bytes_by_load_bits, {}, [](const auto& width) {
                       return width.second;
                     })->first;
  if (bound != Bound::products)
    counts.sector_ratio =
        static_cast<double>(traffic.sectors) / static_cast<double>(traffic.distinct_sectors);
}

// The emulator tells how many products a weight takes, with those for scales and padding; the loop's own
// products then tell how many weights it handles.
void add_loop(Counts& counts, const Function& function, const Traffic& traffic, Bound bound, double weights) {
  const bool has_dots = tally(function).dots > 0 && traffic.dots > traffic.multiply_adds;
  const Work work{has_dots ? &Tally::dots : &Tally::multiply_adds,
                  static_cast<double>(has_dots ? traffic.dots : traffic.multiply_adds),
                  static_cast<double>(traffic.barriers)};
  const std::optional<LoopCost> loop = main_loop(function, work);
  if (!loop || work.products == 0) return;
  if (bound == Bound::products) counts.instructions_per_product = loop->instructions / work.products;
  if (bound != Bound::weights) return;
  counts.weights_per_trip = weights / loop->trips;
  counts.instructions_per_weight = loop->instructions / weights;
}

Counts count(const Subject& subject, const Traced& traced, detail::Store& store) {
  const auto traffic = std::ranges::max_element(traced.stages, {}, [](const Traffic& stage) {
    return std::pair(stage.distinct_sectors, stage.multiply_adds);
  });
  const std::string entry = fmt::format("kiln_stage{}", traffic - traced.stages.begin());

  const Bytes image = compile(*detail::cuda_backend().make_compiler(subject.arch, nullptr),
                              Variant(subject, subject.request).source, store);
  const detail::Cubin cubin = detail::read_cubin(image);
  Counts counts{.registers = static_cast<int>(cubin.kernels.at(entry).registers)};
  for (const auto& [name, kernel] : cubin.kernels)
    counts.spill_bytes = std::max(counts.spill_bytes, static_cast<int>(kernel.stack_bytes));
  add_traffic(counts, *traffic, subject.bound);
  if (subject.bound == Bound::memory) return counts;

  const detail::ScratchFolder folder;
  const std::string file = folder.path() / "variant.cubin";
  write_file_atomically(file, image);
  const Format& format = find_format(subject.request.quant);
  const double bytes = traffic->sectors > 0 ? static_cast<double>(traffic->distinct_sectors * sector_bytes)
                                            : traced.watched_bytes;
  add_loop(counts, disassemble(file).at(entry), *traffic, subject.bound,
           bytes / format.block_bytes * format.block_weights);
  return counts;
}

}  // namespace

std::vector<Counts> count_family(std::span<const Subject> subjects, detail::Store& store) {
  std::map<Point, Traced> traces;
  std::vector<Counts> counts;
  for (const Subject& subject : subjects) {
    Traced& traced = traces[subject.point];
    if (traced.stages.empty()) traced = trace_typical_case(Variant(subject, subject.traced), store);
    counts.push_back(count(subject, traced, store));
  }
  return counts;
}

}  // namespace kiln::bench
