#include "jit/cache/limit.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <random>
#include <tuple>
#include <vector>

#include "jit/cache/layout.hpp"

namespace kiln::detail {
namespace {

// Under a limit this small, the folder is small too, and each process counts it at its first write.
constexpr std::uint64_t small_limit = std::uint64_t{64} << 20U;
// Other processes write too, so the folder is counted again whenever this part of the limit has been written.
constexpr std::uint64_t recount_part = 64;
// A younger unfinished file may have a live writer.
constexpr std::time_t longest_write_s = 3600;

enum class Worth { leftover, binary, record };

struct Victim {
  Worth worth;
  std::pair<std::time_t, long> last_use;
  Folder::Path file;
  std::uint64_t bytes;
};

// The system notes reads by itself, on most mounts once a day, so a hit need write nothing.
std::pair<std::time_t, long> last_use_of(const struct stat& status) {
  return std::max(std::pair(status.st_atim.tv_sec, status.st_atim.tv_nsec),
                  std::pair(status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

bool must_stay(const Victim& victim) {
  if (victim.worth != Worth::leftover) return Folder::is_protected(victim.file);
  return victim.file.extension() != set_aside_suffix &&
         std::time(nullptr) - victim.last_use.first < longest_write_s;
}

}  // namespace

Eviction evict(const Folder& folder, std::uint64_t limit) {
  Eviction eviction;
  std::vector<Victim> victims;
  const auto add = [&](Worth worth, std::vector<Folder::Path>& files) {
    for (Folder::Path& file : files) {
      struct stat status = {};
      if (::lstat(file.c_str(), &status) != 0) continue;
      victims.push_back(
          {worth, last_use_of(status), std::move(file), static_cast<std::uint64_t>(status.st_size)});
      eviction.bytes_left += victims.back().bytes;
    }
  };
  Folder::Listing listing = folder.list();
  add(Worth::leftover, listing.leftovers);
  add(Worth::binary, listing.binaries);
  add(Worth::record, listing.records);
  if (eviction.bytes_left <= limit) return eviction;

  std::ranges::stable_sort(victims, {}, [](const Victim& one) { return std::tie(one.worth, one.last_use); });
  for (const Victim& victim : victims) {
    // The spare tenth is not worth a record, unless records alone pass the limit.
    const bool reached_records =
        victim.worth == Worth::record && &victim != victims.data() && (&victim - 1)->worth != Worth::record;
    if (eviction.bytes_left <= (reached_records ? limit : limit - limit / 10)) break;
    if (must_stay(victim)) continue;
    if (::unlink(victim.file.c_str()) == 0) {
      ++eviction.files;
      eviction.bytes += victim.bytes;
    } else if (errno != ENOENT) {
      continue;
    }
    eviction.bytes_left -= victim.bytes;
    if (victim.worth == Worth::record) ::rmdir(victim.file.parent_path().c_str());
  }
  return eviction;
}

bool SizeLimit::is_due(std::uint64_t bytes) const {
  const std::uint64_t interval = limit_ / recount_part;
  if (counted_)
    return written_since_ > interval || (*counted_ <= limit_ && *counted_ + written_since_ > limit_);
  if (limit_ <= small_limit) return true;
  // By lot, so that many short runs count as often as one long one.
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>(0, interval)(random) < bytes;
}

void SizeLimit::after_write(const Folder& folder, std::uint64_t bytes) {
  if (limit_ == 0) return;
  const std::scoped_lock lock(mutex_);
  written_since_ += bytes;
  if (!is_due(bytes)) return;
  counted_ = evict(folder, limit_).bytes_left;
  written_since_ = 0;
}

}  // namespace kiln::detail
