#include "jit/cache/file_io.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <string_view>
#include <system_error>
#include <utility>

#include "kiln/error.hpp"
#include "kiln/files.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unfinished_suffix = ".kiln-unfinished";
constexpr int max_links = 40;

template <class SystemCall>
auto checked(SystemCall call) {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
  }
}

// Random, since process ids repeat across the hosts and containers that share a folder.
std::string unique_name() {
  std::random_device random;
  return fmt::format(".{:08x}{:08x}{:08x}{}", random(), random(), random(), unfinished_suffix);
}

// Unlike fs::canonical, this also follows a link whose target is yet to be made.
fs::path follow_links(fs::path file) {
  for (int links = 0; fs::is_symlink(file); ++links) {
    if (links == max_links) throw std::system_error(ELOOP, std::generic_category());
    file = file.parent_path() / fs::read_symlink(file);
  }
  return file;
}

}  // namespace

OpenFile::OpenFile(const fs::path& file, int flags, mode_t mode)
    : descriptor_(checked([&] { return ::open(file.c_str(), flags | O_CLOEXEC, mode); })) {}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::uint64_t OpenFile::size() const {
  struct stat status = {};
  checked([&] { return ::fstat(descriptor_, &status); });
  return static_cast<std::uint64_t>(status.st_size);
}

Bytes OpenFile::read_start(std::size_t count) const {
  Bytes bytes(count);
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got =
        checked([&] { return ::pread(descriptor_, &bytes[done], count - done, static_cast<off_t>(done)); });
    if (got == 0) break;
    done += static_cast<std::size_t>(got);
  }
  bytes.resize(done);
  return bytes;
}

void OpenFile::write(std::span<const std::byte> contents) const {
  while (!contents.empty()) {
    const ssize_t written = checked([&] { return ::write(descriptor_, contents.data(), contents.size()); });
    contents = contents.subspan(static_cast<std::size_t>(written));
  }
}

// Some file systems have no permissions, and lose nothing by refusing them.
void OpenFile::set_mode(mode_t mode) const { ::fchmod(descriptor_, mode); }

void OpenFile::flush() const {
  // EINVAL: this file system has nothing to flush.
  checked([&] { return ::fsync(descriptor_) == 0 || errno == EINVAL ? 0 : -1; });
}

void OpenFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) {
    throw std::system_error(errno, std::generic_category());
  }
}

void replace_file(const fs::path& file, std::span<const std::byte> contents, Permissions permissions) {
  const bool inherits = permissions == Permissions::inherited;
  const fs::path unfinished = file.parent_path() / unique_name();
  OpenFile output(unfinished, O_WRONLY | O_CREAT | O_EXCL, inherits ? 0666 : 0644);
  try {
    struct stat old = {};
    if (inherits && ::stat(file.c_str(), &old) == 0) output.set_mode(old.st_mode & 0777U);
    if (permissions == Permissions::all_read) output.set_mode(0644);
    output.write(contents);
    output.flush();
    output.close();
    fs::rename(unfinished, file);
  } catch (...) {
    ::unlink(unfinished.c_str());
    throw;
  }
}

bool is_leftover(const fs::path& file) { return file.extension() == unfinished_suffix; }

}  // namespace kiln::detail

void kiln::write_file_atomically(const std::string& file, std::span<const std::byte> contents) {
  try {
    if (std::filesystem::is_other(file)) {
      detail::OpenFile stream(file, O_WRONLY);
      stream.write(contents);
      stream.close();
    } else {
      detail::replace_file(detail::follow_links(file), contents, detail::Permissions::inherited);
    }
  } catch (const std::system_error& error) {
    throw Error(ErrorKind::failed, fmt::format("cannot write {}: {}", file, error.code().message()));
  }
}
