#include "jit/tuner/background.hpp"

#include <unistd.h>

#include <cstdlib>
#include <set>

#include "jit/support/affinity.hpp"
#include "jit/support/stop.hpp"
#include "jit/tuner/resolve.hpp"

namespace kiln::detail {
namespace {

// Those of this process. A forked child starts a list of its own, since their threads did not come along.
struct Living {
  pid_t process = getpid();
  std::mutex mutex;
  std::set<Background*> all;
};

Living& living() {
  static std::atomic<Living*> latest = nullptr;
  Living* found = latest;
  if (found != nullptr && found->process == getpid()) return *found;
  auto fresh = std::make_unique<Living>();
  return latest.compare_exchange_strong(found, fresh.get()) ? *fresh.release() : *found;
}

void stop_all() {
  const std::scoped_lock lock(living().mutex);
  for (Background* background : living().all) background->stop();
}

// A search uses static objects, its own and NVRTC's, some of them newer than any atexit handler of ours. The
// main thread's own objects are destroyed before all of those.
struct StopsAtExit {
  StopsAtExit() = default;
  StopsAtExit(const StopsAtExit&) = delete;
  StopsAtExit& operator=(const StopsAtExit&) = delete;
  ~StopsAtExit() {
    if (gettid() == getpid()) stop_all();
  }
};

void stop_when_this_thread_exits() { [[maybe_unused]] static thread_local const StopsAtExit guard; }

[[maybe_unused]] const bool main_thread_is_watched = (stop_when_this_thread_exits(), true);

}  // namespace

Background::Background(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {
  stop_when_this_thread_exits();
  // For an exit() on another thread.
  [[maybe_unused]] static const int registered = std::atexit(stop_all);
  const std::scoped_lock lock(living().mutex);
  const Unbound unbound;
  thread_ = std::thread([this] { run(); });
  living().all.insert(this);
}

Background::~Background() {
  const std::scoped_lock lock(living().mutex);
  living().all.erase(this);
  stop();
}

void Background::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable() && thread_.get_id() != std::this_thread::get_id()) thread_.join();
}

void Background::add(Task task, std::vector<std::int64_t> extents,
                     const std::shared_ptr<Dispatcher>& dispatcher) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  dispatcher->begin_tuning();
  ++unfinished_;
  orders_.push_back({std::move(task), std::move(extents), dispatcher});
  changed_.notify_one();
}

void Background::run() {
  const StopScope scope(&stopped_);
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopped_ || !orders_.empty(); });
    if (orders_.empty()) break;
    const Order order = std::move(orders_.front());
    orders_.pop_front();
    lock.unlock();
    tune(order);
    --unfinished_;
    if (const auto dispatcher = order.dispatcher.lock()) dispatcher->end_tuning();
  }
  engine_.reset();  // here, so that its worker and its files also go when the tuner is never destroyed
}

void Background::tune(const Order& order) {
  Workshop workshop = engine_->workshop(order.task);
  const auto warn = [&](std::int64_t extent, const char* why) {
    if (stop_requested()) return;
    try {
      engine_->log(LogLevel::warning, describe(order.task, extent) +
                                          ": background tuning failed, so the default variant stays: " + why);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the log itself throws, and nobody else can be told
    }
  };
  for (const std::int64_t extent : order.extents) {
    if (stop_requested()) return;
    try {
      const Winner winner = resolve(*engine_, workshop, extent);
      // An unchecked default, for lack of memory or a compiler, is no better than what serves now.
      if (winner.origin == Origin::default_variant && winner.record.binary.empty()) continue;
      if (const auto dispatcher = order.dispatcher.lock()) dispatcher->replace(order.task, winner);
    } catch (const std::exception& error) {
      warn(extent, error.what());
    } catch (...) {
      warn(extent, "a callback threw");
    }
  }
}

}  // namespace kiln::detail
