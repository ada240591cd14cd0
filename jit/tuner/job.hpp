// One bucket of one problem on one tuner: what every step towards its winner works with.
#pragma once

#include <string>

#include "jit/device/program_cache.hpp"
#include "jit/measure/gate.hpp"
#include "jit/tuner/engine.hpp"
#include "jit/tuner/winner.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {

struct Job {
  Job(Engine& owner, Workshop& shop, std::int64_t extent)
      : engine(owner), workshop(shop), space(shop.space(extent)), key(owner.key(shop, extent)) {}

  [[nodiscard]] Device& device() const { return *engine.device(); }
  [[nodiscard]] const Options& options() const { return engine.options(); }
  [[nodiscard]] const std::string& kernel_of(const Candidate& candidate) const {
    return space.families()[candidate.family].name;
  }

  [[nodiscard]] std::string problem() const { return describe(workshop.task(), key.extent); }
  void warn(const std::string& message) const { engine.log(LogLevel::warning, problem() + ": " + message); }
  void inform(const std::string& message) const { engine.log(LogLevel::info, problem() + ": " + message); }

  [[nodiscard]] std::unique_ptr<Rig> make_rig(bool cold) const {
    const Slot slot = Slot::to_work();
    return engine.make_rig(workshop, key.extent, cold);
  }

  // These devices may show only at work that they cannot compile a task, or load its code.
  [[nodiscard]] bool can_do_without(const Error& error) const {
    return error.kind() == ErrorKind::unavailable &&
           (device().limits().kind == DeviceKind::cpu ||
            dynamic_cast<const ProgramBuilder*>(&device()) != nullptr);
  }

  // Throws `error` unless it is lack of memory.
  void warn_of_memory(const Error& error, const std::string& instead) const {
    if (error.kind() != ErrorKind::out_of_memory) throw error;
    warn("there is no room to test variants (" + std::string(error.what()) + "); using " + instead +
         ". Tune before loading the model");
  }

  [[nodiscard]] Winner unmeasured(Runnable runnable, std::string kernel, Fields params, Origin origin) const {
    return {
        std::move(runnable), {.key = key, .kernel = std::move(kernel), .params = std::move(params)}, origin};
  }

  Engine& engine;
  Workshop& workshop;
  Space space;
  RecordKey key;
};

}  // namespace kiln::detail
