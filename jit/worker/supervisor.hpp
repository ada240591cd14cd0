// Keeps a tuner's worker and journal, and makes the rigs that use them.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "jit/measure/rig.hpp"
#include "jit/worker/journal.hpp"
#include "jit/worker/worker.hpp"
#include "kiln/options.hpp"
#include "kiln/task.hpp"

namespace kiln::detail {

// All that it takes to set up a rig, and to do so again after a worker's death.
struct Staging {
  std::function<Workload()> workload;
  std::size_t workspace_bytes = 0;
  bool cold = false;
  Cost cost;
  std::string contract;  // what the host promises a variant; a crash under another one is not held against it
  bool has_reference = true;  // else the first variant that passes gives the answers
};

// For one thread at a time. The options and the device must outlive it, and it must outlive its rigs.
class Supervisor {
 public:
  Supervisor(const Options& options, Device& device, const std::filesystem::path& journal_folder);

  // Throws out_of_memory, or bad_alloc.
  std::unique_ptr<Rig> make_rig(Staging staging);
  // Throws bad_variant where a rig's check would, without running it.
  void refuse_if_condemned(const Runnable& variant, const std::string& contract);

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Journal& journal() { return journal_; }
  [[nodiscard]] double limit_s() const { return options_.trial_limit_s; }

  // A worker that has opened the device. Null if variants must run in this process.
  std::unique_ptr<Worker> start_worker();
  // The worker of the last rig is kept for the next. It may have left since.
  void keep(std::unique_ptr<Worker> worker) { kept_ = std::move(worker); }
  std::unique_ptr<Worker> take_kept() { return std::move(kept_); }

  void warn_of_no_worker(const std::string& why);

 private:
  const Options& options_;
  Device& device_;
  Journal journal_;
  std::string program_;
  std::unique_ptr<Worker> kept_;
  bool warned_ = false;
};

}  // namespace kiln::detail
