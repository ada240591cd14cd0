// The default executor. Built without OpenMP, it runs everything on the calling thread.
#pragma once

#include <span>

#include "kiln/executor.hpp"

#if defined(_OPENMP)
#include <omp.h>
#include <pthread.h>
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif
#endif

namespace kiln {

// The two forms are different types, so that one program may hold both.
#if defined(_OPENMP)
inline namespace with_openmp {
#else
inline namespace without_openmp {
#endif

class OpenMpExecutor final : public Executor {
 public:
  void run(std::span<const CpuStage> stages, const void* call, [[maybe_unused]] int threads) override {
#if defined(_OPENMP)
    if (threads > 1 && !team_is_lost) {
#pragma omp parallel num_threads(threads)
      for (const CpuStage& stage : stages) {
        if (&stage != stages.data()) {
#pragma omp barrier
        }
        stage(call, omp_get_thread_num(), omp_get_num_threads());
      }
      return;
    }
#endif
    for (const CpuStage stage : stages) stage(call, 0, 1);
  }

  // What OMP_NUM_THREADS and the affinity mask give.
  static int default_threads() {
#if defined(_OPENMP)
    return omp_get_max_threads();
#else
    return 1;
#endif
  }

#if defined(_OPENMP)

 private:
  // A forked child has none of its parent's threads, and libgomp would wait for them for ever. A team belongs
  // to the thread that started it, and the host may have started one before kiln's first launch.
  static void after_fork() {
#if __has_include(<sys/single_threaded.h>)
    if (__libc_single_threaded != 0) return;
#endif
    team_is_lost = true;
  }

  static inline thread_local bool team_is_lost = false;
  [[gnu::used]] static inline const int watching = pthread_atfork(nullptr, nullptr, after_fork);
#endif
};

}  // namespace with_openmp, or without_openmp
}  // namespace kiln
