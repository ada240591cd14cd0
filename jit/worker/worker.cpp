#include "jit/worker/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <ctime>
#include <system_error>
#include <thread>

#include "jit/support/stop.hpp"
#include "jit/support/stopwatch.hpp"
#include "jit/worker/spawn.hpp"

namespace kiln::detail {
namespace {

constexpr int slice_ms = 50;
constexpr std::size_t kept_words = 1000;
constexpr double longest_death_s = 10;  // a process that is stuck in a driver cannot be killed

// Out of the way of the numbers that the worker's own descriptors get.
Descriptor moved_up(int number) {
  const Descriptor low(number);
  return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, wire::worker_socket + 1));
}

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Worker::Worker(const std::string& program) {
  std::array<int, 2> sockets = {-1, -1};
  std::array<int, 2> pipes = {-1, -1};
  int error = 0;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0 ||
      pipe2(pipes.data(), O_CLOEXEC) != 0) {
    error = errno;
  }
  socket_ = moved_up(sockets[0]);
  output_ = moved_up(pipes[0]);
  const Descriptor its_socket = moved_up(sockets[1]);
  const Descriptor its_output = moved_up(pipes[1]);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  if (error == 0) error = spawn_worker(pid_, program, its_socket.get(), its_output.get());
  if (error != 0) throw WorkerEnded{WorkerEnded::How::crashed, std::generic_category().message(error)};
}

Worker::~Worker() { end(); }

wire::Reply Worker::ask(const wire::Request& request, double limit_s) {
  seconds_left_ = limit_s;
  last_words_.clear();
  wire::send(request, [this](std::span<const char> bytes) { write(bytes); });
  wire::Reply reply;
  for (std::span rest = std::as_writable_bytes(std::span(&reply, 1)).subspan(0); !rest.empty();) {
    wait_for(POLLIN);
    const ssize_t got = recv(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT);
    if (got == 0 || (got < 0 && !should_retry())) throw_ended();
    if (got > 0) rest = rest.subspan(static_cast<std::size_t>(got));
  }
  return reply;
}

void Worker::write(std::span<const char> bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && !should_retry()) throw_ended();
    if (sent > 0) bytes = bytes.subspan(static_cast<std::size_t>(sent));
    if (!bytes.empty()) wait_for(POLLOUT);
  }
}

void Worker::wait_for(short events) {
  std::optional<double> cpu_before;
  for (;;) {
    throw_if_stopped();
    const Stopwatch slice;
    std::array<pollfd, 2> wanted{{{socket_.get(), events, 0}, {output_.get(), POLLIN, 0}}};
    poll(wanted.data(), wanted.size(), slice_ms);
    if (wanted[1].revents != 0) read_output();
    if (wanted[0].revents != 0) return;

    // Time in which this process was suspended does not count.
    const double passed = std::min(slice.seconds(), 2e-3 * slice_ms);
    const double cpu = cpu_seconds();
    seconds_left_ -= std::clamp(cpu - cpu_before.value_or(cpu), passed / 4, passed);
    cpu_before = cpu;
    if (seconds_left_ >= 0) continue;
    end();
    throw WorkerEnded{WorkerEnded::How::overdue, "it gave no answer"};
  }
}

void Worker::read_output() {
  std::array<char, 65536> chunk;  // NOLINT(*-member-init): all that a pipe holds
  const ssize_t got = read(output_.get(), chunk.data(), chunk.size());
  if (got == 0) output_ = Descriptor();
  if (got <= 0) return;
  last_words_.append(chunk.data(), static_cast<std::size_t>(got));
  last_words_.erase(0, last_words_.size() - std::min(last_words_.size(), kept_words));
}

double Worker::cpu_seconds() const {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
}

std::optional<int> Worker::end() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return std::nullopt;
  // Asked first, since a number that is no longer a child's may be anybody's.
  int status = 0;
  pid_t found = waitpid(pid, &status, WNOHANG);
  if (found == 0) kill(-pid, SIGKILL);
  for (const Stopwatch clock; found == 0 && clock.seconds() < longest_death_s;) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    found = waitpid(pid, &status, WNOHANG);
  }
  return found == pid ? std::optional(status) : std::nullopt;
}

void Worker::throw_ended() {
  const std::optional<int> status = end();
  read_output();
  WorkerEnded ended{WorkerEnded::How::unknown, "its status is unknown"};
  if (status && WIFSIGNALED(*status)) {
    const int signal = WTERMSIG(*status);
    const bool was_sent = signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
    ended = {was_sent ? WorkerEnded::How::killed : WorkerEnded::How::crashed,
             fmt::format("signal {}, {}", signal, strsignal(signal))};
  } else if (status) {
    ended = {WorkerEnded::How::crashed, fmt::format("exit status {}", WEXITSTATUS(*status))};
  }
  last_words_.erase(last_words_.find_last_not_of(" \n") + 1);
  if (!last_words_.empty()) ended.detail += ": " + last_words_;
  throw WorkerEnded(std::move(ended));
}

}  // namespace kiln::detail
