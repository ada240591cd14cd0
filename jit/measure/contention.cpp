#include "jit/measure/contention.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <future>
#include <vector>

#include "jit/support/stopwatch.hpp"

namespace kiln::detail {
namespace {

constexpr double tolerated_share = 0.03;
constexpr double wake_up_us = 100;  // a sleeping thread waits about this long even for an idle core
constexpr double probe_seconds = 0.01;

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

bool has_core_to_itself() {
  const Stopwatch clock;
  const double start = thread_seconds();
  while (clock.seconds() < probe_seconds) {
  }
  return thread_seconds() - start > 0.9 * clock.seconds();
}

}  // namespace

// A thread's schedstat holds its time on a core, its time waiting for one, and its number of turns.
WaitWatch::Waits WaitWatch::read() {
  Waits waits;
  DIR* threads = opendir("/proc/self/task");
  if (threads == nullptr) return waits;
  while (const dirent* thread = readdir(threads)) {
    const std::string id = thread->d_name;
    if (id.starts_with('.')) continue;
    const int file = openat(dirfd(threads), (id + "/schedstat").c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    std::array<char, 96> text{};
    const char* blank = ::read(file, text.data(), text.size() - 1) > 0 ? strchr(text.data(), ' ') : nullptr;
    if (blank != nullptr) waits[id] = std::strtoull(blank, nullptr, 10);
    close(file);
  }
  closedir(threads);
  return waits;
}

double WaitWatch::longest_us() const {
  std::uint64_t longest = 0;
  for (const auto& [thread, waited] : read()) {
    const auto earlier = before_.find(thread);
    if (earlier != before_.end() && waited > earlier->second)
      longest = std::max(longest, waited - earlier->second);
  }
  return static_cast<double>(longest) / 1e3;
}

bool WaitWatch::spared(double span_us) const {
  return longest_us() <= std::max(tolerated_share * span_us, wake_up_us);
}

bool cores_are_free(int threads) {
  std::vector<std::future<bool>> others;
  for (int i = 1; i < threads; ++i) others.push_back(std::async(std::launch::async, has_core_to_itself));
  return has_core_to_itself() && std::ranges::all_of(others, [](auto& other) { return other.get(); });
}

}  // namespace kiln::detail
