// Tasks by name, and their check, for the tests of the GPU kernels.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/request.hpp"
#include "kiln/tuner.hpp"

namespace kiln::test {

inline bool is_long_run() {
  const char* value = std::getenv("KILN_LONG_TESTS");
  return value != nullptr && std::string_view(value) == "1";
}

inline std::vector<std::string> gpu_kernels_for(const Format& format) {
  std::vector<std::string> kernels = {"vectorized", "coalesced", "batched", "tiled", "generic"};
  if (!format.element) kernels.insert(kernels.end(), {"dp4a", "tensor_core"});
  if (format.element && format.block_bytes == 2) kernels.emplace_back("tensor_core_f16");
  return kernels;
}

// A task with one family.
inline Task matmul_task(const std::string& kernel, std::string_view quant, std::int64_t m, std::int64_t n,
                        std::int64_t k, Fields settings = {}) {
  settings.insert(settings.end(), {{"m", m}, {"n", n}, {"k", k}});
  return make_task(Request{.quant = std::string(quant), .fields = std::move(settings), .kernels = {kernel}});
}

inline void expect_right(const Task& task, int samples, const std::string& device = "emulator",
                         std::uint64_t seed = 1) {
  Options options{.device = device, .cache = "", .seed = seed};
  options.trial_limit_s = 120;  // the emulator is slow under a sanitizer
  const Verification result = Tuner(options).verify(task, samples);
  const std::string what =
      task.op + " " + task.quant + " " + to_string(task.shape) + " " + to_string(task.settings);
  EXPECT_GE(result.checked, 1) << what;
  for (const Failure& failure : result.failures) {
    ADD_FAILURE() << what << ": " << failure.kernel << " " << to_string(failure.params) << ": "
                  << failure.why;
  }
}

}  // namespace kiln::test
