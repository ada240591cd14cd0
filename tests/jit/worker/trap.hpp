// An operation of a user's own for trap_code.hpp, and a fixture that can lose processes to it.
#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <chrono>
#include <functional>
#include <mutex>
#include <thread>

#include "kiln/tuner.hpp"
#include "tests/jit/worker/trap_code.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"

namespace trap {

inline kiln::Workload workload(std::int64_t m, std::uint64_t /*seed*/) {
  const auto bytes = static_cast<std::size_t>(m * width) * sizeof(float);
  kiln::Output y{{"y", offsetof(Call, y), bytes}};
  for (std::int64_t i = 0; i < m * width; ++i) y.expected.push_back({i, 3, {1e-6F, 1e-6F, 1e-6F}});
  const kiln::Array x{"x", offsetof(Call, x), bytes, kiln::bytes_of_object(1.5F)};
  return {{}, {{"typical values", m, kiln::bytes_of_object(Call{.m = m}), {x}, {y}}}};
}

// The first flaw is the default variant's.
inline kiln::Task task(const std::vector<std::int64_t>& flaws, kiln::Range m = 1) {
  using Limits = const kiln::DeviceLimits&;
  const kiln::Family family{
      .name = "trap",
      .headers = {"tests/jit/worker/trap_code.hpp"},
      .axes = {{"flaw", flaws}},
      .code = [](const kiln::Point& point) { return "trap::Code<" + std::to_string(point[0]) + ">"; },
      .start = [=](std::int64_t, Limits) { return kiln::Point{flaws.front()}; },
      .fits = [](const kiln::Point&, std::int64_t, Limits) { return true; },
      .plan = [](const kiln::Point&, std::int64_t, Limits) { return kiln::Plan{}.then(); },
      .workspace = [](std::int64_t, Limits) -> std::size_t { return 256; }};
  return {.op = "double",
          .quant = "f32",
          .extent_name = "m",
          .extent = m,
          .contract = "1",
          .families = {family},
          .workload = workload,
          .cost = [](std::int64_t at) { return kiln::Cost{8.0 * width * at, 1.0 * width * at}; }};
}

inline std::int64_t flaw_of(const kiln::Fields& params) { return std::get<std::int64_t>(params.at(0).value); }

// Whether a launch with up to four rows gives the right result.
inline bool doubles(const kiln::AnyPrepared& prepared, std::int64_t m = 1) {
  std::array<float, 4 * width> x{};
  std::array<float, 4 * width> y{};
  x.fill(4);
  Call call{{}, x.data(), y.data(), m};
  prepared.launch(call.workspace, m, nullptr);
  return y.at(static_cast<std::size_t>(m * width - 1)) == 8;
}

// False if it takes over two minutes.
inline bool eventually(const std::function<bool()>& condition) {
  for (int tries = 0; tries < 12'000; ++tries) {
    if (condition()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

// An orphan that nobody reaps counts as gone.
inline bool is_gone(pid_t process) {
  const std::string status = kiln::test::read_file("/proc/" + std::to_string(process) + "/stat");
  return status.empty() || status.find(") Z ") != std::string::npos;
}

inline pid_t start_child(const std::function<void()>& body) {
  fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  alarm(300);
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

// The exit status, or 128 plus the signal.
inline int status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

inline int in_child(const std::function<void()>& body) { return status_of(start_child(body)); }

class Fixture : public testing::Test {
 protected:
  Fixture() {
    std::filesystem::create_directory(folder / "tmp");
    options.log = [this](kiln::LogLevel level, const std::string& message) {
      const std::scoped_lock lock(mutex_);
      const bool is_of_load = message.find("was busy") != std::string::npos;
      if (level == kiln::LogLevel::warning && !is_of_load) warnings_ += message + "\n";
    };
  }

  // With a new tuner, as a new process would.
  kiln::Result tune(const std::vector<std::int64_t>& flaws) {
    return kiln::Tuner(options).prepare(task(flaws)).results().back();
  }

  // Why each of these variants fails.
  std::map<std::int64_t, std::string> failures(const std::vector<std::int64_t>& flaws, kiln::Range m = 1) {
    std::map<std::int64_t, std::string> why;
    for (const kiln::Failure& failure : kiln::Tuner(options).verify(task(flaws, m), 100).failures)
      why[flaw_of(failure.params)] = failure.why;
    return why;
  }

  // The processes in which a variant has started.
  [[nodiscard]] std::vector<pid_t> runs_of(Flaw flaw) const {
    std::istringstream lines(kiln::test::read_file(folder / "log"));
    std::vector<pid_t> processes;
    for (int logged = 0, process = 0; lines >> logged >> process;) {
      if (logged == flaw) processes.push_back(process);
    }
    return processes;
  }

  [[nodiscard]] bool has_started(Flaw flaw) const {
    return eventually([&] { return !runs_of(flaw).empty(); });
  }

  [[nodiscard]] bool left_no_litter() const { return std::filesystem::is_empty(folder / "tmp"); }

  std::string warnings() {
    const std::scoped_lock lock(mutex_);
    return warnings_;
  }

  kiln::test::TempFolder folder;
  kiln::test::ScopedVariable log{"TRAP_LOG", folder / "log"};
  kiln::test::ScopedVariable kill_request{"TRAP_KILL", folder / "kill"};
  kiln::test::ScopedVariable temporary{"TMPDIR", folder / "tmp"};
  // The portable instruction set has no intrinsics header, so it compiles quickest.
#if defined(__x86_64__)
  std::string device = "cpu:x86-64";
#else
  std::string device = "cpu";
#endif
  kiln::Options options{.device = device,
                        .cache = folder / "cache",
                        .budget_s = 600,
                        .threads = 1,
                        .include_dirs = {KILN_SOURCE_DIR}};

 private:
  std::mutex mutex_;
  std::string warnings_;
};

}  // namespace trap
