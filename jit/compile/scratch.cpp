#include "jit/compile/scratch.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <string>

#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

constexpr const char* prefix = "kiln-compile-";

int open_folder(const fs::path& path) {
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

// A live owner holds a lock on its folder. The age covers the moment before it takes that lock.
void sweep(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator it(parent, error), end; !error && it != end; it.increment(error)) {
    if (!it->path().filename().string().starts_with(prefix)) continue;
    const int descriptor = open_folder(it->path());
    if (descriptor < 0) continue;
    struct stat status = {};
    if (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
        status.st_mtime + 60 < std::time(nullptr) && flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
      std::error_code ignored;
      fs::remove_all(it->path(), ignored);
    }
    close(descriptor);
  }
}

}  // namespace

// A list that only grows needs no lock, which a fork could catch held.
struct ScratchFolder::Made {
  fs::path path;
  std::atomic<pid_t> owner;  // 0 once it is removed; a forked child leaves it alone
  Made* earlier = nullptr;

  static inline std::atomic<Made*> latest = nullptr;

  void remove() {
    std::error_code ignored;
    if (pid_t self = getpid(); owner.compare_exchange_strong(self, 0)) fs::remove_all(path, ignored);
  }

  // exit() destroys no tuner on the stack or the heap.
  static Made* add(const fs::path& path) {
    [[maybe_unused]] static const int registered = std::atexit([] {
      for (Made* made = latest; made != nullptr; made = made->earlier) made->remove();
    });
    auto* made = new Made{path, getpid()};
    while (!latest.compare_exchange_weak(made->earlier, made)) {
    }
    return made;
  }
};

ScratchFolder::ScratchFolder() {
  for (const char* parent :
       {static_cast<const char*>(std::getenv("TMPDIR")), "/tmp", "/var/tmp", "/dev/shm"}) {
    if (parent == nullptr || *parent == '\0') continue;
    std::string name = (fs::absolute(parent) / prefix).string() + "XXXXXX";
    if (mkdtemp(name.data()) == nullptr) continue;
    path_ = name;
    made_ = Made::add(path_);
    lock_ = open_folder(path_);
    flock(lock_, LOCK_SH);
    sweep(parent);
    return;
  }
  throw Error(ErrorKind::unavailable,
              "compiling needs a temporary folder; set TMPDIR to one that can be written");
}

ScratchFolder::~ScratchFolder() {
  made_->remove();
  close(lock_);
}

}  // namespace kiln::detail
