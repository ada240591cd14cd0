// What a Tuner owns: its device, compiler, cache and bundles.
#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "jit/cache/bundle.hpp"
#include "jit/cache/store.hpp"
#include "jit/device/backend.hpp"
#include "jit/measure/instruments.hpp"
#include "jit/measure/rig.hpp"
#include "jit/tuner/loaded_modules.hpp"
#include "jit/tuner/tally.hpp"
#include "jit/tuner/workshop.hpp"
#include "kiln/options.hpp"

namespace kiln::detail {

// Throws invalid_input for a setting out of range.
void check_options(const Options& options);

class Background;
class Supervisor;

class Engine {
 public:
  // What a tuner and its background search have in common. All of it is safe from any thread.
  struct Shared {
    explicit Shared(const Options& options);

    std::shared_ptr<Device> device;
    Store store;
    Bundle bundled;
    LoadedModules modules;
    std::atomic<int> compiled = 0;
    Tally tally;
  };

  explicit Engine(Options options, std::shared_ptr<Shared> shared = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  [[nodiscard]] Shared& shared() const { return *shared_; }

  // One problem at a time: two threads that ask for the same one tune it once, and timings do not collide.
  // In a forked child it throws, unless the engine was at rest and can go on there.
  [[nodiscard]] std::unique_lock<std::mutex> lock();
  // Started at the first call, with an engine of its own. Needs the lock.
  Background& background();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const std::shared_ptr<Device>& device() const { return device_; }
  [[nodiscard]] Store& store() { return shared_->store; }
  // All bundles as one, in the order given.
  [[nodiscard]] const Bundle& bundled() const { return shared_->bundled; }
  [[nodiscard]] int compiled() const { return shared_->compiled; }
  [[nodiscard]] Tally& tally() const { return shared_->tally; }
  [[nodiscard]] Instruments& instruments() { return instruments_; }

  void log(LogLevel level, const std::string& message) const;

  // Null if compiling is off or impossible; why_no_compiler() then says which.
  Compiler* compiler();
  void lose_compiler(std::string why);
  [[nodiscard]] const std::string& why_no_compiler() const { return why_no_compiler_; }

  [[nodiscard]] Workshop workshop(const Task& task) const;
  // The key of this device's record.
  [[nodiscard]] RecordKey key(const Workshop& workshop, std::int64_t extent) const;
  // Throws unavailable if there is no compiler.
  void build(Workshop& workshop, std::span<const Candidate> candidates,
             Workshop::Purpose purpose = Workshop::Purpose::keeping);
  // These throw bad_variant. The second leaves the loading to whichever process runs the variant.
  [[nodiscard]] Runnable load(const Space& space, const Candidate& candidate, const Bytes& binary) const;
  [[nodiscard]] Runnable load_built(const Workshop& workshop, const Space& space,
                                    const Candidate& candidate) const;

  // For a variant that is to serve unchecked. Throws bad_variant if the journal says that it crashed or hung.
  void refuse_if_condemned(Workshop& workshop, const Runnable& variant, const std::string& compiler);

  // Test data for one extent. With too little memory for cold weights, it warns and keeps one copy. Where
  // there is no reference, the default variant has given the answers.
  [[nodiscard]] std::unique_ptr<Rig> make_rig(Workshop& workshop, std::int64_t extent, bool cold);

 private:
  void leave_to_parent();
  [[nodiscard]] std::unique_ptr<Rig> stage(Workshop& workshop, std::int64_t extent, bool cold);
  [[nodiscard]] std::string contract_of(Workshop& workshop, const std::string& compiler) const;
  Supervisor& supervisor();

  Options options_;
  std::shared_ptr<Shared> shared_;
  std::shared_ptr<Device> device_;
  const Backend& backend_;
  std::mutex mutex_;
  std::unique_ptr<Compiler> compiler_;
  std::string why_no_compiler_;
  Instruments instruments_{options_, *device_};
  std::atomic<pid_t> process_ = getpid();
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<Background> background_;
};

}  // namespace kiln::detail
