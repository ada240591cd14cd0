// Who runs a CPU variant's stages when the caller names nobody.
#pragma once

#include "kiln/openmp.hpp"

#if defined(KILN_PLAIN_THREADS)
#include <thread>
#include <vector>
#endif

namespace kiln::detail {

#if defined(KILN_PLAIN_THREADS)

// For ThreadSanitizer, which cannot see libgomp's barriers and would report a race at each.
class DefaultExecutor final : public Executor {
 public:
  void run(std::span<const CpuStage> stages, const void* call, int threads) override {
    for (const CpuStage stage : stages) {
      std::vector<std::jthread> others;
      for (int thread = 1; thread < threads; ++thread) others.emplace_back(stage, call, thread, threads);
      stage(call, 0, threads);
    }
  }
};

#else

using DefaultExecutor = OpenMpExecutor;

#endif

}  // namespace kiln::detail
