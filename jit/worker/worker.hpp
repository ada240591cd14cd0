// A running worker, as its parent sees it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "jit/support/descriptor.hpp"
#include "jit/worker/wire.hpp"

namespace kiln::detail {

// Thrown when a worker gives no answer. It is dead by then.
struct WorkerEnded {
  enum class How {
    crashed,
    overdue,
    killed,   // by somebody else, as far as can be told
    unknown,  // a host that ignores SIGCHLD takes the status away
  };

  [[nodiscard]] bool is_own_doing() const { return how == How::crashed || how == How::overdue; }

  How how;
  std::string detail;  // the signal or exit status, and its last words
};

class Worker {
 public:
  // Throws WorkerEnded if it cannot be started.
  explicit Worker(const std::string& program);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // The limit is on the worker's CPU time, or on a quarter of the time that passes if that is more, so that
  // a loaded machine does not make a variant look hung. After any exception the worker is of no more use.
  wire::Reply ask(const wire::Request& request, double limit_s);

 private:
  void write(std::span<const char> bytes);
  void wait_for(short events);
  void read_output();
  [[nodiscard]] double cpu_seconds() const;
  // Its status, unless the host program has taken that.
  std::optional<int> end();
  [[noreturn]] void throw_ended();

  pid_t pid_ = 0;
  Descriptor socket_;
  Descriptor output_;
  std::string last_words_;
  double seconds_left_ = 0;
};

}  // namespace kiln::detail
