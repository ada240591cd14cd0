#include "tools/kiln/post.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <chrono>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "tools/kiln/console.hpp"

namespace kiln::cli {
namespace {

// Open MPI's name for it, then MPICH's.
int launcher_number(const char* open_mpi, const char* mpich) {
  const char* value = std::getenv(open_mpi);
  if (value == nullptr) value = std::getenv(mpich);
  return value != nullptr ? static_cast<int>(std::strtol(value, nullptr, 10)) : 0;
}

// Null, with the reason, if it cannot be opened.
const Mpi* open_mpi_module(std::string& why) {
  std::error_code ignored;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  auto file = folder / mpi_module_name;
  if (!std::filesystem::exists(file, ignored)) file = folder.parent_path() / "lib/kiln" / mpi_module_name;
  if (!std::filesystem::exists(file, ignored)) {
    why = fmt::format("this kiln was built without MPI (there is no {}, nor {})",
                      (folder / mpi_module_name).string(), file.string());
    return nullptr;
  }
  // MPI's own plug-ins look for its symbols globally.
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* entry = module != nullptr ? dlsym(module, "kiln_mpi_1") : nullptr;
  if (entry != nullptr) return reinterpret_cast<decltype(&kiln_mpi_1)>(entry)();
  why = fmt::format("kiln's MPI module cannot be loaded ({})", dlerror());
  return nullptr;
}

}  // namespace

Post::Post(bool alone) {
  const int started = launcher_number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE");
  if (alone || started <= 1) return;
  std::string why;
  mpi_ = open_mpi_module(why);
  if (mpi_ == nullptr) {
    rank_ = launcher_number("OMPI_COMM_WORLD_RANK", "PMI_RANK");
    if (rank_ == 0) note(fmt::format("warning: {}, so rank 0 does the work of all {} ranks", why, started));
    return;
  }
  if (!mpi_->start(&rank_, &size_))
    throw Error(ErrorKind::unavailable, "this MPI does not support MPI_THREAD_SERIALIZED, which kiln needs");
  if (size_ != started) {
    throw Error(ErrorKind::unavailable,
                fmt::format("{} ranks were started, but MPI sees {}; use the mpirun of the MPI that kiln was "
                            "built with, or give --no-mpi to run each on its own",
                            started, size_));
  }
}

Post::~Post() {
  if (mpi_ != nullptr) mpi_->finish();
}

int Post::local_rank() const {
  return size_ > 1 ? launcher_number("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID") : 0;
}

void Post::send(int to, const Letter& letter) const {
  const std::string text = write_letter(letter);
  if (text.size() > INT_MAX) throw Error(ErrorKind::failed, "one problem's binaries pass 2 GiB");
  mpi_->send(to, text.data(), static_cast<int>(text.size()));
}

std::pair<int, Letter> Post::receive() const {
  int from = 0;
  int bytes = 0;
  while (!mpi_->probe(&from, &bytes)) std::this_thread::sleep_for(std::chrono::milliseconds(3));
  std::string text(static_cast<std::size_t>(bytes), '\0');
  mpi_->receive(from, text.data(), bytes);
  try {
    return {from, read_letter(text)};
  } catch (const std::exception& error) {
    return {from, {.error_kind = ErrorKind::failed, .error = error.what()}};
  }
}

}  // namespace kiln::cli
