// A private temporary folder that goes with its owner, or at exit. Those that killed processes left are swept
// away.
#pragma once

#include <filesystem>

#include "jit/support/stop.hpp"

namespace kiln::detail {

class ScratchFolder {
 public:
  // Under $TMPDIR, else /tmp, /var/tmp or /dev/shm. Throws unavailable if none can be written.
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  struct Made;

  NeedsCleanup needs_cleanup_;
  Made* made_ = nullptr;
  std::filesystem::path path_;
  int lock_ = -1;
};

}  // namespace kiln::detail
