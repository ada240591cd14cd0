#include "tools/kiln/interrupts.hpp"

#include <sys/time.h>

#include <atomic>
#include <csignal>

#include "kiln/process.hpp"

namespace kiln::cli {
namespace {

std::atomic<int> received = 0;

void on_interrupt(int signal) {
  int none = 0;
  // Under `timeout` or mpirun one signal comes twice, so a second one is no sign of impatience.
  if (!received.compare_exchange_strong(none, signal)) return;
  // Work that never looks at the flag gets time enough to finish a file that it is writing.
  itimerval grace{};
  grace.it_value = interrupt() ? timeval{5, 0} : timeval{0, 300'000};
  std::signal(SIGALRM, [](int /*signal*/) { end_if_interrupted(); });
  setitimer(ITIMER_REAL, &grace, nullptr);
}

}  // namespace

void catch_interrupts() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // As under nohup.
    if (std::signal(signal, on_interrupt) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void end_if_interrupted() {
  if (received == 0) return;
  std::signal(received, SIG_DFL);
  std::raise(received);
}

}  // namespace kiln::cli
