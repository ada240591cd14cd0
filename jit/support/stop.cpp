#include "jit/support/stop.hpp"

#include "kiln/error.hpp"
#include "kiln/process.hpp"

namespace kiln {
namespace {

thread_local const std::atomic<bool>* stop_flag = nullptr;
std::atomic<bool> interrupted = false;
std::atomic<int> cleanups_needed = 0;

}  // namespace

bool interrupt() noexcept {
  interrupted = true;
  return cleanups_needed > 0;
}

namespace detail {

StopScope::StopScope(const std::atomic<bool>* flag) : outer_(std::exchange(stop_flag, flag)) {}

StopScope::~StopScope() { stop_flag = outer_; }

const std::atomic<bool>* StopScope::current() { return stop_flag; }

bool stop_requested() { return interrupted || (stop_flag != nullptr && *stop_flag); }

void throw_if_stopped() {
  if (stop_requested()) throw Error(ErrorKind::failed, "stopped; the trials that had finished are kept");
}

NeedsCleanup::NeedsCleanup() { ++cleanups_needed; }

NeedsCleanup::~NeedsCleanup() { --cleanups_needed; }

}  // namespace detail
}  // namespace kiln
