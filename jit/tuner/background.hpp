// The thread that tunes while a program already launches.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "jit/tuner/dispatcher.hpp"
#include "jit/tuner/engine.hpp"

namespace kiln::detail {

class Background {
 public:
  explicit Background(std::unique_ptr<Engine> engine);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  // Tunes these buckets after the tasks that came before, and hands each winner to the dispatcher.
  void add(Task task, std::vector<std::int64_t> extents, const std::shared_ptr<Dispatcher>& dispatcher);
  // Gives up the search and all that waits. It is also called when the program exits.
  void stop();
  // Takes no lock, so that a forked child may ask.
  [[nodiscard]] bool is_idle() const { return unfinished_ == 0; }

 private:
  struct Order {
    Task task;
    std::vector<std::int64_t> extents;
    std::weak_ptr<Dispatcher> dispatcher;  // with none left, the winners still reach the cache
  };

  void run();
  void tune(const Order& order);

  std::unique_ptr<Engine> engine_;
  std::atomic<bool> stopped_ = false;
  std::atomic<int> unfinished_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Order> orders_;
  std::thread thread_;
};

}  // namespace kiln::detail
