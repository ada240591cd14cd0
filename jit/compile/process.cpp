#include "jit/compile/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <string_view>
#include <system_error>
#include <thread>

#include "jit/support/stop.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kept_output = 65536;

std::vector<std::string> child_environment(const std::string& folder) {
  std::vector<std::string> variables = {"LC_ALL=C"};
  if (!folder.empty()) variables.push_back("TMPDIR=" + folder);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("LC_ALL=") || text.starts_with("LANGUAGE=")) continue;
    if (folder.empty() || !text.starts_with("TMPDIR=")) variables.emplace_back(text);
  }
  return variables;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Returns 0 or an errno. The child leads a process group of its own, so that its children can be killed too.
int spawn(pid_t& child, std::vector<std::string> command, const std::string& folder, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::vector<std::string> environment = child_environment(folder);
  const int error = posix_spawn(&child, command.front().c_str(), &actions, &attributes,
                                pointers_to(command).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

void read_output(int descriptor, Clock::time_point deadline, std::string& output) {
  std::array<char, 4096> chunk{};
  while (Clock::now() < deadline && !stop_requested()) {
    pollfd wanted{descriptor, POLLIN, 0};
    if (poll(&wanted, 1, 50) <= 0) continue;
    const ssize_t got = ::read(descriptor, chunk.data(), chunk.size());
    if (got == 0 || (got < 0 && errno != EINTR)) return;
    if (got > 0 && output.size() < kept_output) output.append(chunk.data(), static_cast<std::size_t>(got));
  }
}

void wait_for(pid_t child, Clock::time_point deadline, Outcome& outcome) {
  // A host that ignores SIGCHLD takes the status away. It then stays 0, and the caller judges by the results.
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline || stop_requested()) {
      outcome.timed_out = true;
      kill(-child, SIGKILL);
    }
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  outcome.succeeded = !outcome.timed_out && WIFEXITED(status) && WEXITSTATUS(status) == 0;
  outcome.killed = !outcome.timed_out && WIFSIGNALED(status);
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  const auto executable = [](const std::filesystem::path& path) -> std::optional<std::string> {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error) || access(path.c_str(), X_OK) != 0)
      return std::nullopt;
    return std::filesystem::absolute(path, error).string();
  };
  if (name.find('/') != std::string::npos) return executable(name);
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.empty()) continue;
    if (auto found = executable(std::filesystem::path(folder) / name)) return found;
  }
  return std::nullopt;
}

Outcome run_process(const std::vector<std::string>& command, const std::string& folder,
                    std::chrono::milliseconds limit) {
  throw_if_stopped();
  std::array<int, 2> ends = {-1, -1};
  pid_t child = 0;
  const int error = pipe2(ends.data(), O_CLOEXEC) == 0 ? spawn(child, command, folder, ends[1]) : errno;
  close(ends[1]);
  Outcome outcome;
  if (error == 0) {
    const Clock::time_point deadline = Clock::now() + limit;
    read_output(ends[0], deadline, outcome.output);
    wait_for(child, deadline, outcome);
  }
  close(ends[0]);
  if (error != 0) {
    throw Error(ErrorKind::unavailable,
                fmt::format("cannot start {}: {}", command.front(), std::generic_category().message(error)));
  }
  throw_if_stopped();
  return outcome;
}

}  // namespace kiln::detail
