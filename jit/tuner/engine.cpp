#include "jit/tuner/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jit/compile/embedded_hash.hpp"
#include "jit/compile/plain.hpp"
#include "jit/compile/source.hpp"
#include "jit/device/program_cache.hpp"
#include "jit/search/search.hpp"
#include "jit/support/hash.hpp"
#include "jit/support/machine.hpp"
#include "jit/support/stop.hpp"
#include "jit/tuner/background.hpp"
#include "jit/worker/program.hpp"
#include "jit/worker/supervisor.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

constexpr int most_threads = 4096;

void require(bool condition, const char* message) {
  if (!condition) throw Error(ErrorKind::invalid_input, message);
}

Options checked(Options options) {
  check_options(options);
  return options;
}

std::shared_ptr<const Linkage> linkage_of(const Family& family) {
  if (!family.plain && family.constants.empty()) return nullptr;
  auto linkage = std::make_shared<Linkage>(Linkage{{}, {}, family.constants});
  if (family.plain) {
    linkage->kernel = family.plain->name;
    linkage->arguments = family.plain->arguments;
  }
  return linkage;
}

Runnable not_loaded(const Space& space, const Candidate& candidate, const Bytes& binary) {
  const Family& family = space.families()[candidate.family];
  auto plan = [plan = family.plan, point = candidate.point, limits = space.limits()](std::int64_t extent) {
    return plan(point, extent, limits);
  };
  const std::string key = hash_text({reinterpret_cast<const char*>(binary.data()), binary.size()});
  const std::string code =
      fmt::format("{}|{}|{}", family.code(candidate.point), family.workspace(7, space.limits()),
                  embedded_hash(headers_of(family)).value_or(""));
  return {
      nullptr, std::move(plan), family.precision,
      std::make_shared<Image>(Image{key, binary, space.plan(candidate), code, nullptr, linkage_of(family)})};
}

}  // namespace

void check_options(const Options& options) {
  require(!options.budget_s || (*options.budget_s >= 0 && std::isfinite(*options.budget_s)),
          "the budget must be 0 seconds or more");
  require(options.trials.value_or(1) >= 1, "the number of trials must be 1 or more");
  require(options.threads >= 0 && options.threads <= most_threads,
          "the number of threads must lie between 0 (the default) and 4096");
  require(options.warmup_runs >= 0 && options.warmup_runs <= 1'000'000,
          "warmup_runs must lie between 0 and 1,000,000");
  require(options.timed_runs >= 1 && options.timed_runs <= 1'000'000,
          "timed_runs must lie between 1 and 1,000,000");
  require(options.margin >= 0 && options.margin < 1, "the margin must be at least 0, and below 1");
  require(options.wait_s >= 0, "wait_s must be 0 seconds or more");
  require(options.streams >= 0 && options.streams <= 1024, "streams must lie between 0 and 1024");
  require(options.trial_limit_s > 0, "trial_limit_s must be above 0");
  if (options.worker) find_worker(options.worker);
  if (!options.own_strategy) check_strategy(options.strategy);
}

Engine::Shared::Shared(const Options& options)
    : device(open_device(options)), store(open_store(options)), bundled(read_bundles(options)) {
  auto* builder = dynamic_cast<ProgramBuilder*>(device.get());
  if (builder == nullptr) return;
  builder->keep_programs_in(
      {[this](const std::string& key) { return store.find_binary(key); },
       [this](const std::string& key, const Bytes& bytes) { store.put_binary(key, bytes); }});
}

Engine::Engine(Options options, std::shared_ptr<Shared> shared)
    : options_(checked(std::move(options))),
      shared_(shared ? std::move(shared) : std::make_shared<Shared>(options_)),
      device_(shared_->device),
      backend_(find_backend(device_->info().backend)),
      why_no_compiler_(options_.compile ? "" : "compiling is turned off") {}

Engine::~Engine() {
  if (process_ != getpid()) leave_to_parent();
}

// Their threads are not in this process, and their files and children are still the parent's.
void Engine::leave_to_parent() {
  // NOLINTBEGIN(bugprone-unused-return-value)
  background_.release();
  compiler_.release();
  supervisor_.release();
  // NOLINTEND(bugprone-unused-return-value)
}

std::unique_lock<std::mutex> Engine::lock() {
  if (process_ == getpid()) return std::unique_lock(mutex_);
  if (device_->is_asynchronous()) {
    throw Error(ErrorKind::failed,
                "a GPU does not work in a child forked after its parent used it; start the child with exec");
  }
  std::unique_lock held(mutex_, std::try_to_lock);
  if (!held || (background_ && !background_->is_idle()))
    throw Error(ErrorKind::failed, "this tuner was at work when the process forked; make a new Tuner here");
  leave_to_parent();
  process_ = getpid();
  return held;
}

Background& Engine::background() {
  if (background_) return *background_;
  // It holds no caller up, and stopping it ends the wait.
  Options patient = options_;
  patient.wait_s = std::numeric_limits<double>::infinity();
  background_ = std::make_unique<Background>(std::make_unique<Engine>(std::move(patient), shared_));
  return *background_;
}

void Engine::log(LogLevel level, const std::string& message) const {
  if (options_.log) options_.log(level, message);
}

Compiler* Engine::compiler() {
  if (compiler_ || !why_no_compiler_.empty()) return compiler_.get();
  try {
    compiler_ = backend_.make_compiler(device_->info().target, device_.get());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    why_no_compiler_ = error.what();
  }
  return compiler_.get();
}

void Engine::lose_compiler(std::string why) {
  compiler_.reset();
  why_no_compiler_ = std::move(why);
}

Workshop Engine::workshop(const Task& task) const {
  return {task, backend_, {device_->info().target, device_->limits()}, options_.include_dirs};
}

RecordKey Engine::key(const Workshop& workshop, std::int64_t extent) const {
  RecordKey key = workshop.key(extent);
  key.device = fmt::format("{} x {}", device_->info().name, device_->limits().compute_units);
  key.objective = instruments_.objective().key();
  return key;
}

void Engine::build(Workshop& workshop, std::span<const Candidate> candidates, Workshop::Purpose purpose) {
  if (compiler() == nullptr) throw Error(ErrorKind::unavailable, why_no_compiler_);
  throw_if_stopped();
  shared_->compiled += workshop.build(*compiler_, candidates, purpose);
}

Runnable Engine::load(const Space& space, const Candidate& candidate, const Bytes& binary) const {
  Runnable runnable = not_loaded(space, candidate, binary);
  runnable.module = shared_->modules.find_or_load(*device_, *runnable.image);
  return runnable;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it pairs with load()
Runnable Engine::load_built(const Workshop& workshop, const Space& space, const Candidate& candidate) const {
  const Binary& binary = workshop.binary(candidate);
  if (!binary.failure.empty()) throw Error(ErrorKind::bad_variant, binary.failure);
  return not_loaded(space, candidate, binary.bytes);
}

// All that a crash may be due to, apart from what the variant's image says.
std::string Engine::contract_of(Workshop& workshop, const std::string& compiler) const {
  const Task& task = workshop.task();
  std::string text = fmt::format("{}|{}|{}", task.contract, device_->info().target, compiler);
  const auto is_own = [](const Family& family) {
    return is_only_headers(family) && embedded_hash(family.headers);
  };
  if (std::ranges::all_of(task.families, is_own)) return text;
  try {
    text += workshop.source_hash();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a serving machine may lack a user's headers
  }
  return text;
}

Supervisor& Engine::supervisor() {
  if (!supervisor_) {
    const std::filesystem::path cache = store().writable_folder();
    supervisor_ = std::make_unique<Supervisor>(options_, *device_, cache.empty() ? cache : cache / "journal");
  }
  return *supervisor_;
}

void Engine::refuse_if_condemned(Workshop& workshop, const Runnable& variant, const std::string& compiler) {
  supervisor().refuse_if_condemned(variant, contract_of(workshop, compiler));
}

std::unique_ptr<Rig> Engine::make_rig(Workshop& workshop, std::int64_t extent, bool cold) {
  std::unique_ptr<Rig> rig = stage(workshop, extent, cold);
  if (workshop.task().has_reference || compiler() == nullptr) return rig;
  const Space space = workshop.space(extent);
  const Candidate standard = require_defaults(workshop.task(), space).front();
  build(workshop, {&standard, 1});
  try {
    rig->check(load_built(workshop, space, standard));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_variant) throw;
    log(LogLevel::warning,
        describe(workshop.task(), extent) +
            ": the default variant fails, so others are compared with the first that runs");
  }
  return rig;
}

std::unique_ptr<Rig> Engine::stage(Workshop& workshop, std::int64_t extent, bool cold) {
  const Task& task = workshop.task();
  // Activations and outputs are also held on the host, twice over while they are made and compared.
  const Cost cost = task.cost(extent);
  const double needed = cost.held > 0 ? cost.held : 3 * cost.bytes - 2 * task.cost(0).bytes;
  const auto memory = device_->info().memory_bytes ? device_->info().memory_bytes : memory_bytes();
  if (memory && needed > static_cast<double>(*memory)) {
    // A problem that itself fits still gets the default variant.
    throw Error(
        cost.bytes <= static_cast<double>(*memory) ? ErrorKind::out_of_memory : ErrorKind::invalid_input,
        fmt::format("testing {} needs {:.1f} GB, but the device has {:.1f} GB", describe(task, extent),
                    needed / 1e9, static_cast<double>(*memory) / 1e9));
  }
  Staging staging{[&task, extent, seed = options_.seed] { return task.workload(extent, seed); },
                  workshop.workspace_bytes(extent),
                  cold,
                  cost,
                  contract_of(workshop, compiler() != nullptr ? compiler_->identity() : ""),
                  task.has_reference};
  try {
    return supervisor().make_rig(staging);
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::out_of_memory,
                "out of host memory for the test data of " + describe(task, extent));
  } catch (const Error& error) {
    if (!cold || error.kind() != ErrorKind::out_of_memory) throw;
  }
  staging.cold = false;
  auto rig = supervisor().make_rig(staging);
  log(LogLevel::warning,
      describe(task, extent) +
          ": too little free memory to keep the weights out of cache; timing with one copy");
  return rig;
}

}  // namespace kiln::detail
