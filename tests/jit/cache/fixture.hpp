// A cache folder, and child processes to share it with.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>

#include "tests/jit/cache/samples.hpp"

namespace kiln::test {

inline pid_t start_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  return child;
}

inline bool succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

struct CacheStore : testing::Test {
  detail::Store open(detail::StoreSettings settings = {}) {
    return {folder, [this](const std::string& warning) { warnings.push_back(warning); }, settings};
  }

  TempFolder temp;
  std::string folder = temp / "a b/cache";
  std::vector<std::string> warnings;
  detail::Record record = sample_record();
};

}  // namespace kiln::test
