#include "jit/worker/marker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <string_view>

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

// The heading, one letter for the state, and a key. A later format must take another suffix.
constexpr std::string_view marker_heading = "kiln running 1\n";
constexpr std::string_view marker_suffix = ".running";
constexpr std::size_t key_length = 32;

constexpr std::array crash_signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};

// The files of the markers whose variants run now, and the handlers that the host had before.
std::mutex handlers_mutex;
std::array<std::atomic<int>, 64> running_files;  // each plus one
int running_count = 0;
std::array<struct sigaction, NSIG> hosts_handlers;

void put(int file, Marker::State state) {
  [[maybe_unused]] const ssize_t ignored = pwrite(file, &state, 1, marker_heading.size());
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  const bool sent = info->si_code <= 0;
  for (const std::atomic<int>& file : running_files) {
    if (file != 0 && (!sent || info->si_pid == getpid())) put(file - 1, Marker::State::crashed);
  }
  sigaction(signal, &hosts_handlers[signal], nullptr);
  // A fault comes again by itself, with its address.
  if (sent || signal == SIGTRAP) raise(signal);
}

void replace_running(int from, int to) {
  for (std::atomic<int>& file : running_files) {
    if (file != from) continue;
    file = to;
    return;
  }
}

void catch_crashes(int file) {
  const std::scoped_lock lock(handlers_mutex);
  replace_running(0, file + 1);
  if (running_count++ != 0) return;
  struct sigaction own = {};
  own.sa_sigaction = on_crash;
  own.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int signal : crash_signals) sigaction(signal, &own, &hosts_handlers[signal]);
}

void ignore_crashes(int file) {
  const std::scoped_lock lock(handlers_mutex);
  replace_running(file + 1, 0);
  if (--running_count != 0) return;
  for (const int signal : crash_signals) {
    struct sigaction now = {};
    sigaction(signal, nullptr, &now);
    if (now.sa_sigaction == on_crash) sigaction(signal, &hosts_handlers[signal], nullptr);
  }
}

}  // namespace

Marker::Marker(const fs::path& folder) {
  if (folder.empty()) return;
  std::error_code ignored;
  fs::create_directory(folder, folder.parent_path(), ignored);
  std::string name = (folder / "XXXXXX").string().append(marker_suffix);
  file_ = Descriptor(mkostemps(name.data(), marker_suffix.size(), O_CLOEXEC));
  if (!file_) return;
  path_ = name;
  flock(file_.get(), LOCK_EX | LOCK_NB);
  watcher_ = std::thread([this] { watch(); });
}

Marker::~Marker() {
  if (!file_) return;
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  closing_.notify_one();
  watcher_.join();
  unlink(path_.c_str());
}

void Marker::watch() {
  std::unique_lock lock(mutex_);
  while (!closing_.wait_for(lock, std::chrono::milliseconds(250), [this] { return closed_; })) {
    const double seconds = clock_.seconds();
    const State now = seconds > hung_s_ ? State::hung : seconds > slow_s_ ? State::slow : State::running;
    if (state_ != State::idle && std::exchange(state_, now) != now) put(file_.get(), now);
  }
}

Marker::Run::Run(Marker& marker, const std::string& key, double slow_s, double hung_s) : marker_(marker) {
  if (!marker.file_) return;
  const std::scoped_lock lock(marker.mutex_);
  marker.state_ = State::running;
  marker.clock_ = {};
  marker.slow_s_ = slow_s;
  marker.hung_s_ = hung_s;
  const std::string text = fmt::format("{}{}{}", marker_heading, static_cast<char>(State::running), key);
  [[maybe_unused]] const ssize_t ignored = pwrite(marker.file_.get(), text.data(), text.size(), 0);
  catch_crashes(marker.file_.get());
}

Marker::Run::~Run() {
  if (!marker_.file_) return;
  ignore_crashes(marker_.file_.get());
  const std::scoped_lock lock(marker_.mutex_);
  marker_.state_ = State::idle;
  put(marker_.file_.get(), State::idle);
}

std::vector<std::pair<std::string, Marker::State>> Marker::collect(const fs::path& folder) {
  std::vector<std::pair<std::string, State>> deaths;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (at->path().extension() != marker_suffix) continue;
    const Descriptor file(open(at->path().c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    std::string text(marker_heading.size() + 1 + key_length, '\0');
    // An empty one may be so new that its owner has yet to lock it.
    const ssize_t got = read(file.get(), text.data(), text.size());
    std::error_code ignored;
    if (got <= 0 && fs::file_time_type::clock::now() - std::chrono::minutes(1) < at->last_write_time(ignored))
      continue;
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) continue;
    const bool whole = pread(file.get(), text.data(), text.size(), 0) == std::ssize(text);
    if (unlink(at->path().c_str()) != 0 || !whole || !text.starts_with(marker_heading)) continue;
    const auto state = static_cast<State>(text[marker_heading.size()]);
    const std::string key = text.substr(marker_heading.size() + 1);
    if (state != State::idle && key.find_first_not_of("0123456789abcdef") == std::string::npos)
      deaths.emplace_back(key, state);
  }
  return deaths;
}

}  // namespace kiln::detail
