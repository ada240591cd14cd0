// Runs a program, with no shell, in the C locale, for a limited time.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace kiln::detail {

struct Outcome {
  bool succeeded = false;
  bool timed_out = false;
  bool killed = false;  // by a signal that we did not send
  std::string output;   // both streams; the first 64 KiB
};

// The absolute path of an executable: `name` itself if it has a slash, else the first on the PATH.
std::optional<std::string> find_program(const std::string& name);

// `command[0]` is a path. At the limit the program and its children are killed. With a `folder`, it runs
// there and keeps its temporary files there. Throws unavailable if it cannot be started. A stop (see
// stop.hpp) kills it too, and throws.
Outcome run_process(const std::vector<std::string>& command, const std::string& folder,
                    std::chrono::milliseconds limit);

}  // namespace kiln::detail
