// Keeps a cache folder within a size.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "jit/cache/folder.hpp"

namespace kiln::detail {

struct Eviction {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::uint64_t bytes_left = 0;
};

// If the folder holds over `limit` bytes, brings it down to nine tenths of that. Leftovers go first, then
// binaries, which a compiler can make again, then records; of each the least recently used. A file of a newer
// format stays.
Eviction evict(const Folder& folder, std::uint64_t limit);

// Adding up a large folder takes far longer than a write, so this decides which writes do it. It keeps no
// total on disk, which a killed process would leave wrong.
class SizeLimit {
 public:
  explicit SizeLimit(std::uint64_t limit) : limit_(limit) {}  // 0 for none
  void after_write(const Folder& folder, std::uint64_t bytes);

 private:
  [[nodiscard]] bool is_due(std::uint64_t bytes) const;

  std::uint64_t limit_;
  std::mutex mutex_;
  std::optional<std::uint64_t> counted_;
  std::uint64_t written_since_ = 0;
};

}  // namespace kiln::detail
