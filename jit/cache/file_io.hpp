// Files, as the cache needs them. Failures are std::system_error; callers add the file's name.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "kiln/workload.hpp"

namespace kiln::detail {

class OpenFile {
 public:
  OpenFile(const std::filesystem::path& file, int flags, mode_t mode = 0);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  [[nodiscard]] std::uint64_t size() const;
  // The first `count` bytes, or fewer if the file ends before.
  [[nodiscard]] Bytes read_start(std::size_t count) const;
  void write(std::span<const std::byte> contents) const;
  void set_mode(mode_t mode) const;
  void flush() const;
  void close();

 private:
  int descriptor_;
};

enum class Permissions {
  owner_writes,  // whatever the umask allows others
  all_read,      // whatever the umask
  inherited,     // those of the file that is replaced, or else the umask's
};

// Writes under a unique name in the same folder, then renames.
void replace_file(const std::filesystem::path& file, std::span<const std::byte> contents,
                  Permissions permissions);

// Whether replace_file made this name, for a file that it had not finished.
bool is_leftover(const std::filesystem::path& file);

}  // namespace kiln::detail
