// The launch path of a prepared operation.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "jit/tuner/winner.hpp"
#include "jit/tuner/workspace_pool.hpp"

namespace kiln::detail {

class Dispatcher {
 public:
  // `winners` has one for each bucket, smallest first.
  Dispatcher(std::shared_ptr<Device> device, const Task& task, const std::vector<Winner>& winners,
             std::size_t workspace_bytes, int streams);

  [[nodiscard]] const std::vector<Result>& results() const { return table().results; }
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] DeviceKind kind() const { return kind_; }

  void launch(Workspace& call, std::int64_t extent, Stream stream) const;

  // One thread may replace winners, between these two calls, while any others launch.
  void begin_tuning();
  void end_tuning();
  void replace(const Task& task, const Winner& winner);
  // Whether tuning has ended.
  [[nodiscard]] bool wait(std::optional<double> seconds) const;

 private:
  struct Bucket {
    std::int64_t extent;
    std::shared_ptr<const Module> module;
    std::function<Plan(std::int64_t)> plan_at;
    // Working out a GPU's grids costs more than all the rest of a launch, so the first few hundred are ready.
    // A CPU has one plan for the whole bucket.
    std::int64_t first;
    std::vector<Plan> plans;
  };

  struct Table {
    std::vector<const Bucket*> buckets;
    std::vector<Result> results;
  };

  struct Waiting {
    std::mutex mutex;
    std::condition_variable ended;
    bool tuning = true;
  };

  // A forked child must not destroy a condition that its parent's threads wait on.
  struct InProcess {
    pid_t owner;
    [[nodiscard]] bool is_this() const;
    void operator()(Waiting* waiting) const;
  };

  [[nodiscard]] const Table& table() const { return *current_.load(std::memory_order_acquire); }
  const Bucket* add_bucket(const Winner& winner, std::int64_t first, bool is_last);
  [[noreturn]] void refuse(std::int64_t extent) const;

  std::shared_ptr<Device> device_;
  DeviceKind kind_;
  std::string extent_name_;
  Range range_;
  std::size_t workspace_bytes_;
  // These never change and are never dropped: a running kernel or a captured graph may still use their code.
  std::deque<Bucket> buckets_;
  std::deque<Table> tables_;
  std::atomic<const Table*> current_ = nullptr;
  mutable std::optional<WorkspacePool> pool_;
  std::unique_ptr<Waiting, InProcess> waiting_{nullptr, {0}};
};

}  // namespace kiln::detail
