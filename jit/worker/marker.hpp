// A locked file that names the variant which this process is running, and outlasts the process's death.
//
// While a variant runs, the signals of a crash are noted in the file and then passed on, and so is a run that
// takes too long. That tells a variant's fault from a kill or a Ctrl-C.
#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "jit/support/descriptor.hpp"
#include "jit/support/stopwatch.hpp"

namespace kiln::detail {

class Marker {
 public:
  enum class State : char { idle = '-', running = 'R', slow = 'S', hung = 'H', crashed = 'C' };

  // With a folder that is empty or cannot be written, it does nothing.
  explicit Marker(const std::filesystem::path& folder);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  class Run {
   public:
    Run(Marker& marker, const std::string& key, double slow_s, double hung_s);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

   private:
    Marker& marker_;
  };

  // Removes the files of dead processes, and returns the keys that they were running.
  static std::vector<std::pair<std::string, State>> collect(const std::filesystem::path& folder);

 private:
  void watch();

  std::filesystem::path path_;
  Descriptor file_;
  std::mutex mutex_;
  std::condition_variable closing_;
  bool closed_ = false;
  State state_ = State::idle;
  Stopwatch clock_;
  double slow_s_ = 0;
  double hung_s_ = 0;
  std::thread watcher_;
};

}  // namespace kiln::detail
