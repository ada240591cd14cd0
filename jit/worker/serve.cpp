// The worker's side: it does as it is asked, and dies of whatever a variant does to it.
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <deque>
#include <string_view>
#include <thread>

#include "jit/device/backend.hpp"
#include "jit/measure/local_rig.hpp"
#include "jit/worker/program.hpp"
#include "jit/worker/wire.hpp"
#include "kiln/process.hpp"

namespace kiln::detail {
namespace {

using Status = wire::Reply::Status;

constexpr std::size_t most_loaded = 24;
// With nothing to test it leaves, which gives a GPU its context's memory back.
constexpr int idle_ms = 3000;

wire::Reply failure(Status status, ErrorKind kind, std::string_view message) {
  wire::Reply reply{status, kind};
  message.copy(reply.text.data(), reply.text.size() - 1);
  return reply;
}

class Server {
 public:
  // A new worker is not: its test data may be long in the making.
  [[nodiscard]] bool is_idle() const { return has_served_ && !workload_; }

  wire::Reply answer(wire::Request request) {
    try {
      return std::visit([this](auto& held) { return serve(held); }, request);
    } catch (const Error& error) {
      return failure(device_ && device_->is_lost() ? Status::device_lost : Status::error, error.kind(),
                     error.what());
    } catch (const std::bad_alloc&) {
      return failure(Status::error, ErrorKind::out_of_memory, "the worker is out of host memory");
    }
  }

 private:
  wire::Reply serve(const wire::Open& open) {
    if (!open.driver_file.empty()) dlopen(open.driver_file.c_str(), RTLD_NOW | RTLD_LOCAL);
    device_ = open_device({.device = open.device, .threads = open.threads});
    if (device_->info().name == open.name && device_->info().target == open.target) return {};
    throw Error(ErrorKind::unavailable, "it finds " + device_->info().name + " there, and not " + open.name);
  }

  wire::Reply serve(Workload& workload) {
    rig_.reset();
    workload_ = std::make_shared<Workload>(std::move(workload));
    return {};
  }

  wire::Reply serve(const wire::Allocate& allocate) {
    rig_ = std::make_unique<LocalRig>(*device_, workload_, allocate.workspace_bytes, allocate.cold);
    return {};
  }

  wire::Reply serve(const wire::Trial& trial) {
    auto found = std::ranges::find_if(loaded_, [&](const Image& image) {
      return image.key == trial.key && image.plan == trial.loaded_for;
    });
    if (found == loaded_.end()) {
      if (trial.binary.empty()) return {Status::needs_binary};
      if (loaded_.size() == most_loaded) loaded_.pop_back();
      try {
        loaded_.push_front(
            {.key = trial.key,
             .plan = trial.loaded_for,
             .loaded = trial.linkage ? device_->load_linked(trial.binary, trial.loaded_for, *trial.linkage)
                                     : device_->load(trial.binary, trial.loaded_for)});
      } catch (const Error& error) {
        return failure(Status::not_loaded, error.kind(), error.what());
      }
      found = loaded_.begin();
    }
    const Runnable variant{found->loaded, [&](std::int64_t extent) { return trial.plans.at(extent); },
                           trial.precision};
    return {.finding = examine(*rig_, variant, trial.launches)};
  }

  wire::Reply serve(const wire::Release& /*release*/) {
    rig_.reset();
    workload_.reset();
    loaded_.clear();
    has_served_ = true;
    return {};
  }

  std::shared_ptr<Device> device_;
  std::shared_ptr<const Workload> workload_;
  std::unique_ptr<LocalRig> rig_;
  std::deque<Image> loaded_;
  bool has_served_ = false;
};

// PR_SET_PDEATHSIG would follow the thread that started this process, and not the program. The socket alone
// is no sign either: a fork of the parent may hold it open.
void die_with(pid_t parent) {
  std::array<pollfd, 2> signs{{{wire::worker_socket, POLLRDHUP, 0},
                               {static_cast<int>(syscall(SYS_pidfd_open, parent, 0)), POLLIN, 0}}};
  while (getppid() == parent && poll(signs.data(), signs.size(), signs[1].fd < 0 ? 1000 : -1) <= 0) {
  }
  _exit(0);
}

void settle_in() {
  prctl(PR_SET_NAME, "kiln-worker");
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  fcntl(wire::worker_socket, F_SETFD, FD_CLOEXEC);
  std::thread(die_with, getppid()).detach();
}

std::size_t read_some(std::span<char> into) {
  for (;;) {
    const ssize_t got = read(wire::worker_socket, into.data(), into.size());
    if (got > 0) return static_cast<std::size_t>(got);
    if (got == 0 || errno != EINTR) _exit(0);
  }
}

[[noreturn]] void serve_parent() {
  settle_in();
  Server server;
  for (;;) {
    pollfd next{wire::worker_socket, POLLIN, 0};
    if (server.is_idle() && poll(&next, 1, idle_ms) == 0) _exit(0);
    const wire::Reply reply = server.answer(wire::receive(read_some));
    if (::send(wire::worker_socket, &reply, sizeof reply, MSG_NOSIGNAL) != sizeof reply) _exit(0);
  }
}

}  // namespace
}  // namespace kiln::detail

void kiln::serve_if_worker(int argc, char** argv) {
  if (argc != 3 || std::string_view(argv[1]) != detail::wire::worker_flag) {
    detail::be_own_worker();
    return;
  }
  const std::string own = detail::wire::version();
  if (argv[2] == own) detail::serve_parent();
  std::fputs(("it is of kiln " + own + ", and the tuner of " + argv[2]).c_str(), stderr);
  _exit(2);
}
