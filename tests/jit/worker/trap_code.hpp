// y = 2 x, by variants that do their worst on request. Each notes its first launch in the file $TRAP_LOG.
#pragma once

#include <fcntl.h>
#include <signal.h>  // NOLINT(modernize-deprecated-headers): these compile in half the time
#include <stdio.h>   // NOLINT(modernize-deprecated-headers)
#include <stdlib.h>  // NOLINT(modernize-deprecated-headers)
#include <unistd.h>

#include "kernel_templates/common/call.hpp"

extern "C" void trap_host_function();

namespace trap {

enum Flaw {
  none,
  slow,
  bad_address,
  aborts,
  exits,
  spins,
  sleeps,
  crashes_late,
  writes_near,
  writes_far,
  calls_host,
  killed_on_request,   // while $TRAP_KILL names a file, which it removes
  crashes_on_request,  // likewise
  killed_always,
};

inline constexpr kiln::i64 width = 16;

struct Call {
  kiln::Workspace workspace;
  const float* x;
  float* y;
  kiln::i64 m;
};

inline void note_launch(int flaw) {
  const char* log = getenv("TRAP_LOG");
  const int file = log != nullptr ? open(log, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
  if (file < 0) return;
  dprintf(file, "%d %d\n", flaw, getpid());
  close(file);
}

template <int F>
struct Code {
  using Call = trap::Call;

  static void misbehave(const Call& call, int launches) {
    if (F == bad_address || (F == crashes_late && launches > 20)) *static_cast<volatile int*>(nullptr) = 1;
    if (F == aborts) {
      fputs("my last words\n", stderr);
      abort();
    }
    if (F == exits) _exit(0);
    while (F == spins) asm volatile("");
    while (F == sleeps) pause();
    if (F == writes_near) call.y[call.m * width + 400] = 0;
    if (F == writes_far) call.y[call.m * width + 100'000] = 0;
    if constexpr (F == calls_host) trap_host_function();
    const char* request = F == killed_on_request || F == crashes_on_request ? getenv("TRAP_KILL") : nullptr;
    if (F == killed_always || (request != nullptr && unlink(request) == 0))
      raise(F == crashes_on_request ? SIGABRT : SIGKILL);
  }

  template <int Stage>
  static void run(const Call& call, int thread, int /*threads*/) {
    if (thread != 0) return;
    static int launched = 0;
    const int launches = __atomic_add_fetch(&launched, 1, __ATOMIC_RELAXED);
    if (launches == 1) note_launch(F);
    for (int spin = 0; F == slow && spin < 200'000; ++spin) asm volatile("");
    for (kiln::i64 i = 0; i < call.m * width; ++i) call.y[i] = 2 * call.x[i];
    misbehave(call, launches);
  }
};

}  // namespace trap
