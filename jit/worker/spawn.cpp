#include "jit/worker/spawn.hpp"

#include <fcntl.h>
#include <omp.h>
#include <sched.h>
#include <spawn.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "jit/worker/wire.hpp"

namespace kiln::detail {
namespace {

// Under OMP_PROC_BIND this thread is held to one core, and a child would put its whole team there.
class AllPlaces {
 public:
  AllPlaces() : bound_(omp_get_num_places() > 0 && sched_getaffinity(0, sizeof own_, &own_) == 0) {
    if (!bound_) return;
    cpu_set_t all = own_;
    for (int place = 0; place < omp_get_num_places(); ++place) {
      std::vector<int> cpus(static_cast<std::size_t>(omp_get_place_num_procs(place)));
      omp_get_place_proc_ids(place, cpus.data());
      for (const int cpu : cpus) CPU_SET(cpu, &all);
    }
    sched_setaffinity(0, sizeof all, &all);
  }
  AllPlaces(const AllPlaces&) = delete;
  AllPlaces& operator=(const AllPlaces&) = delete;
  ~AllPlaces() {
    if (bound_) sched_setaffinity(0, sizeof own_, &own_);
  }

 private:
  cpu_set_t own_{};
  bool bound_;
};

}  // namespace

int spawn_worker(pid_t& child, const std::string& program, int socket, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, wire::worker_socket);
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 34
  // A server's connections must not be held open.
  posix_spawn_file_actions_addclosefrom_np(&actions, wire::worker_socket + 1);
#endif
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  std::array<std::string, 3> words = {"kiln-worker", wire::worker_flag, wire::version()};
  const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  const AllPlaces unbound;
  const int error = posix_spawn(&child, program.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace kiln::detail
