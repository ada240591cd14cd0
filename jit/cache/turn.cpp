#include "jit/cache/turn.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>

#include "jit/cache/permissions.hpp"
#include "jit/support/stopwatch.hpp"

namespace kiln::detail {
namespace {

// A POSIX lock dies with its process even if forked children live on, which flock's does not. But it does not
// keep one process's threads apart, so they are listed here. The process id voids what a fork has copied.
struct Reservations {
  std::mutex mutex;
  std::set<std::pair<pid_t, std::string>> files;
};

// Never destroyed, since a background thread may hold a turn while the program exits.
Reservations& reservations() {
  static auto* const all = new Reservations;
  return *all;
}

}  // namespace

class Turn::Lock {
 public:
  explicit Lock(std::string file) : name_(::getpid(), std::move(file)) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  ~Lock() {
    if (descriptor_ >= 0) {
      if (name_.first == ::getpid()) ::unlink(file());
      ::close(descriptor_);
    }
    if (!reserved_) return;
    const std::scoped_lock guard(reservations().mutex);
    reservations().files.erase(name_);
  }

  bool try_to_take() {
    if (!reserved_) {
      const std::scoped_lock guard(reservations().mutex);
      reserved_ = reservations().files.insert(name_).second;
    }
    return reserved_ && try_to_lock_file();
  }

 private:
  [[nodiscard]] const char* file() const { return name_.second.c_str(); }

  bool try_to_lock_file() {
    const int descriptor = ::open(file(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (descriptor < 0) return true;
    // Those who share the folder must be able to open it too.
    if (const auto shared = mode_if_shared(std::filesystem::path(file()).parent_path()))
      ::fchmod(descriptor, *shared & 0666U);
    struct flock whole = {};
    whole.l_type = F_WRLCK;
    whole.l_whence = SEEK_SET;
    const bool locked = ::fcntl(descriptor, F_SETLK, &whole) == 0;
    const bool busy = locked ? was_removed(descriptor) : errno == EAGAIN || errno == EACCES;
    if (busy) {
      ::close(descriptor);
    } else {
      descriptor_ = descriptor;
    }
    return !busy;
  }

  // By the owner before, between the opening and the locking.
  [[nodiscard]] bool was_removed(int descriptor) const {
    struct stat opened = {};
    struct stat named = {};
    return ::fstat(descriptor, &opened) != 0 || ::stat(file(), &named) != 0 || opened.st_ino != named.st_ino;
  }

  std::pair<pid_t, std::string> name_;
  bool reserved_ = false;
  int descriptor_ = -1;
};

Turn::Turn(const std::filesystem::path& file, double wait_s, const std::function<bool()>& give_up) {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::canonical(file.parent_path(), error);
  lock_ = std::make_shared<Lock>(error ? file : folder / file.filename());
  const Stopwatch clock;
  for (int pause_ms = 1; !lock_->try_to_take(); pause_ms = std::min(2 * pause_ms, 32)) {
    waited_ = true;
    is_mine_ = clock.seconds() < wait_s && !(give_up && give_up());
    if (!is_mine_) {
      lock_.reset();
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
  }
}

}  // namespace kiln::detail
