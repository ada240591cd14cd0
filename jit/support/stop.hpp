// Ending work early: that of one thread and its helpers, or all of this process's.
#pragma once

#include <atomic>
#include <utility>

namespace kiln::detail {

// For a scope, this thread's work also ends once `flag` is set.
class StopScope {
 public:
  explicit StopScope(const std::atomic<bool>* flag);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

  static const std::atomic<bool>* current();

 private:
  const std::atomic<bool>* outer_;
};

[[nodiscard]] bool stop_requested();
// Throws an Error of the kind `failed`.
void throw_if_stopped();

// The body of a thread that stops when the calling one does.
template <class Body>
auto with_stop(Body body) {
  return [flag = StopScope::current(), body = std::move(body)]() mutable {
    const StopScope scope(flag);
    return body();
  };
}

// A member of whatever would leave litter if the process ended without destroying it.
struct NeedsCleanup {
  NeedsCleanup();
  NeedsCleanup(const NeedsCleanup&) = delete;
  NeedsCleanup& operator=(const NeedsCleanup&) = delete;
  ~NeedsCleanup();
};

}  // namespace kiln::detail
