#include "jit/tuner/workshop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "jit/compile/batch.hpp"
#include "jit/compile/embedded_hash.hpp"
#include "jit/compile/machine_code.hpp"
#include "jit/compile/plain.hpp"
#include "jit/compile/source.hpp"
#include "jit/measure/gate.hpp"
#include "jit/support/affinity.hpp"
#include "jit/support/hash.hpp"
#include "jit/support/machine.hpp"
#include "jit/support/stop.hpp"
#include "jit/tuner/changes.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr std::uint64_t most_jobs = 16;
constexpr std::uint64_t bytes_per_job = std::uint64_t{512} << 20U;

std::string binary_key(const Compiler& compiler, const std::string& source) {
  return hash_text(compiler.identity() + '\0' + source);
}

Binary compile_one(Compiler& compiler, const std::string& source, const Directions& directions) {
  Binary binary{binary_key(compiler, source), {}, {}};
  try {
    binary.bytes = directions.is_usual() ? compiler.compile(source) : compiler.compile_as(source, directions);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_variant) throw;
    binary.failure = error.what();
  }
  return binary;
}

std::string text_of(const Plan& plan) {
  std::string text;
  for (const Stage& stage : plan) {
    text += fmt::format(";{},{},{},{},{},{},{}", stage.grid.x, stage.grid.y, stage.grid.z, stage.block.x,
                        stage.block.y, stage.block.z, stage.shared_bytes);
  }
  return text;
}

// Runs of one kernel's candidates, no longer than keeps every job at work.
std::vector<std::span<const Candidate>> batches_of(std::vector<Candidate>& candidates, std::size_t longest) {
  std::ranges::stable_sort(candidates, {}, &Candidate::family);
  const std::size_t jobs = Workshop::jobs();
  const std::size_t rounds =
      std::max<std::size_t>(1, (candidates.size() + jobs * longest - 1) / (jobs * longest));
  const std::size_t even = (candidates.size() + jobs * rounds - 1) / (jobs * rounds);
  std::vector<std::span<const Candidate>> batches;
  for (const Candidate& candidate : candidates) {
    if (batches.empty() || batches.back().size() == even || batches.back().front().family != candidate.family)
      batches.emplace_back(&candidate, 0);
    batches.back() = {batches.back().data(), batches.back().size() + 1};
  }
  std::ranges::stable_sort(batches, std::greater{}, [](auto batch) { return batch.size(); });
  return batches;
}

}  // namespace

std::string describe(const Task& task, std::int64_t extent) {
  return fmt::format("{} {} {}={} {}", task.op, task.quant, task.extent_name, extent, to_string(task.shape));
}

std::vector<Candidate> require_defaults(const Task& task, const Space& space) {
  std::vector<Candidate> defaults = space.defaults();
  if (!defaults.empty()) return defaults;
  std::vector<std::string> names;
  names.reserve(task.families.size());
  for (const Family& family : task.families) {
    names.push_back(fmt::format("{} ({})", family.name, family.runs_on == DeviceKind::gpu ? "GPU" : "CPU"));
  }
  throw Error(ErrorKind::invalid_input,
              fmt::format("no kernel fits {} with {} on a {}. The kernels asked for: {}",
                          describe(task, space.extent()), to_string(task.settings),
                          space.limits().kind == DeviceKind::gpu ? "GPU" : "CPU", fmt::join(names, ", ")));
}

Workshop::Workshop(const Task& task, const Backend& backend, Target target,
                   const std::vector<std::string>& include_dirs)
    : task_(task), backend_(backend), target_(std::move(target)), include_dirs_(include_dirs) {}

std::size_t Workshop::workspace_bytes(std::int64_t extent) const {
  std::size_t bytes = 0;
  for (const Family& family : task_.families) {
    if (family.runs_on == target_.limits.kind)
      bytes = std::max(bytes, family.workspace(extent, target_.limits));
  }
  return bytes;
}

RecordKey Workshop::key(std::int64_t extent) const {
  return {.op = task_.op,
          .quant = task_.quant,
          .shape = task_.shape,
          .settings = task_.settings,
          .scope = task_.scope,
          .extent_name = task_.extent_name,
          .extent = extent,
          .backend = std::string(backend_.name),
          .target = target_.name};
}

Record Workshop::record(const Space& space, const Candidate& candidate, const Compiler& compiler) {
  return {.key = key(space.extent()),
          .kernel = task_.families[candidate.family].name,
          .params = space.params(candidate),
          .binary = binary_key(compiler, source(candidate)),
          .compiler = compiler.identity(),
          .source_hash = source_hash(),
          .space_hash = space_hash(),
          .contract_hash = contract_hash(candidate, target_.name),
          .static_shared_bytes =
              has(candidate) ? machine_code_of(binary(candidate).bytes).static_shared_bytes : -1,
          .provenance = provenance()};
}

const std::string& Workshop::source_hash() {
  if (!source_hash_.empty()) return source_hash_;
  std::string hashes;
  for (std::size_t family = 0; family < task_.families.size(); ++family) {
    if (task_.families[family].runs_on != target_.limits.kind) continue;
    const std::optional<std::string> quick = is_only_headers(task_.families[family])
                                                 ? embedded_hash(headers_of(task_.families[family]))
                                                 : std::nullopt;
    hashes += quick ? *quick : hash_text(source_of_family(family));
  }
  return source_hash_ = hash_text(hashes);
}

const std::string& Workshop::space_hash() {
  if (!space_hash_.empty()) return space_hash_;
  std::string text;
  for (const Family& family : task_.families) {
    if (family.runs_on != target_.limits.kind) continue;
    text += family.name + ":";
    for (const Axis& axis : family.axes)
      text += fmt::format("{}={}{};", axis.name, fmt::join(axis.values, ","), fmt::join(axis.labels, "\n"));
  }
  return space_hash_ = hash_text(text);
}

const Fields& Workshop::provenance() {
  if (!provenance_.empty()) return provenance_;
  Fields parts;
  for (std::size_t family = 0; family < task_.families.size(); ++family) {
    if (task_.families[family].runs_on == target_.limits.kind)
      add_provenance(parts, task_.families[family], source_of_family(family));
  }
  return provenance_ = std::move(parts);
}

std::string Workshop::contract_hash(const Candidate& candidate, const std::string& target) const {
  // The architecture's limits, not the device's: a prebuilt binary has never seen the device.
  DeviceLimits limits = target_.limits;
  try {
    limits = backend_.find_target(target).value_or(target_).limits;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Nothing is prebuilt for a GPU that kiln does not know.
  }
  limits.compute_units = 1;
  const Family& family = task_.families[candidate.family];
  std::string text = task_.contract + family.code(candidate.point);
  for (const std::int64_t extent : {1, 7, 300}) {
    text += fmt::format("|{}{}", family.workspace(extent, limits),
                        text_of(family.plan(candidate.point, extent, limits)));
  }
  return hash_text(text);
}

bool Workshop::is_current(const Record& record, const Compiler& compiler) {
  return record.compiler == compiler.identity() && record.source_hash == source_hash();
}

std::size_t Workshop::jobs() {
  static const std::optional<std::uint64_t> memory = memory_bytes();
  return jobs_within(usable_cpus(), memory);
}

std::size_t Workshop::jobs_within(int cpus, std::optional<std::uint64_t> memory) {
  const std::uint64_t room = memory ? std::max<std::uint64_t>(*memory / bytes_per_job, 1) : most_jobs;
  return std::min({static_cast<std::uint64_t>(cpus), room, most_jobs});
}

int Workshop::build(Compiler& compiler, std::span<const Candidate> candidates, Purpose purpose) {
  std::vector<Candidate> missing;
  for (const Candidate& candidate : candidates) {
    const bool done = has(candidate) && (purpose == Purpose::trial || !binary(candidate).key.empty());
    if (!done && std::ranges::count(missing, candidate) == 0) missing.push_back(candidate);
  }
  if (missing.empty()) return 0;
  const auto batches =
      batches_of(missing, purpose == Purpose::trial && !is_plain() ? compiler.best_batch() : 1);

  const Slot slot = Slot::to_work();
  const Unbound unbound;
  std::atomic<std::size_t> next = 0;
  std::atomic<int> compiled = 0;
  std::vector<std::future<void>> workers(std::min(jobs(), batches.size()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, with_stop([&] {
                          for (std::size_t i = next++; i < batches.size(); i = next++)
                            compiled += compile(compiler, batches[i]);
                        }));
  }
  for (std::future<void>& worker : workers) worker.get();
  return compiled;
}

// If a batch fails, each of its variants is compiled alone, so that only the faulty one is lost.
int Workshop::compile(Compiler& compiler, std::span<const Candidate> batch) {
  throw_if_stopped();
  const Directions directions = directions_of(task_.families[batch.front().family]);
  Binary whole;
  if (batch.size() > 1) {
    std::vector<std::string> parts;
    for (const Candidate& candidate : batch) parts.push_back(exports(candidate));
    whole = compile_one(compiler, batch_source(source_of_family(batch.front().family), parts), directions);
  }
  int compiled = 0;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    compiled += keep(batch[i], whole.bytes.empty() ? compile_one(compiler, source(batch[i]), directions)
                                                   : Binary{{}, part_of_batch(whole.bytes, i), {}});
  }
  return compiled;
}

int Workshop::keep(const Candidate& candidate, Binary binary) {
  const bool built = binary.failure.empty();
  const std::scoped_lock lock(*mutex_);
  return binaries_.insert_or_assign(candidate, std::move(binary)).second && built ? 1 : 0;
}

bool Workshop::fetch(Store& store, const Compiler& compiler, const Candidate& candidate) {
  const std::string key = binary_key(compiler, source(candidate));
  std::optional<Bytes> bytes = store.find_binary(key);
  if (bytes) keep(candidate, {key, std::move(*bytes), {}});
  return bytes.has_value();
}

bool Workshop::has(const Candidate& candidate) const {
  const std::scoped_lock lock(*mutex_);
  return binaries_.contains(candidate);
}

const Binary& Workshop::binary(const Candidate& candidate) const {
  const std::scoped_lock lock(*mutex_);
  return binaries_.at(candidate);
}

std::string Workshop::code_hash(const Space& space, const Candidate& candidate) const {
  const std::string code = machine_code_of(binary(candidate).bytes).hash;
  const Plan plan = space.plan(candidate);
  return code.empty() ? "" : hash_text(fmt::format("{}{};{}", code, text_of(plan), plan.most_threads));
}

const std::string& Workshop::source_of_family(std::size_t family) {
  const std::scoped_lock lock(*mutex_);
  if (!sources_.contains(family))
    sources_.emplace(family, family_source(task_.families[family], include_dirs_));
  return sources_.at(family);
}

std::string Workshop::exports(const Candidate& candidate) const {
  return variant_exports(task_.families[candidate.family], candidate.point, space(1).plan(candidate).count);
}

std::string Workshop::source(const Candidate& candidate) {
  const Family& family = task_.families[candidate.family];
  const std::string& shared = source_of_family(candidate.family);
  if (!family.plain) return shared + exports(candidate);
  return plain_source(family, candidate.point, space(1).plan(candidate).stages.front(), shared);
}

}  // namespace kiln::detail
