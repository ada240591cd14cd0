#include "jit/cache/permissions.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

namespace kiln::detail {
namespace {

// Many systems give each user a group of their own, and then let it write to all that they make.
bool group_is_only_its_owner(const struct stat& status) {
  std::array<char, 4096> user_text = {};
  std::array<char, 4096> group_text = {};
  passwd user = {};
  group owners = {};
  passwd* found_user = nullptr;
  group* found_group = nullptr;
  ::getpwuid_r(status.st_uid, &user, user_text.data(), user_text.size(), &found_user);
  ::getgrgid_r(status.st_gid, &owners, group_text.data(), group_text.size(), &found_group);
  return found_user != nullptr && found_group != nullptr && user.pw_gid == status.st_gid &&
         std::string_view(user.pw_name) == owners.gr_name && owners.gr_mem[0] == nullptr;
}

}  // namespace

void make_folders(const std::filesystem::path& folder, mode_t mode, bool exact) {
  int result = ::mkdir(folder.c_str(), mode);
  if (result != 0 && errno == ENOENT && folder.has_parent_path()) {
    make_folders(folder.parent_path(), mode, exact);
    result = ::mkdir(folder.c_str(), mode);
  }
  if (result != 0 && errno != EEXIST) throw std::system_error(errno, std::generic_category());
  if (result == 0 && exact) ::chmod(folder.c_str(), mode);
}

std::optional<mode_t> mode_if_shared(const std::filesystem::path& folder) {
  struct stat status = {};
  if (::stat(folder.c_str(), &status) != 0) return std::nullopt;
  const bool world = (status.st_mode & S_IWOTH) != 0;
  const bool strangers = (status.st_mode & S_IWGRP) != 0 && !group_is_only_its_owner(status);
  return world || strangers ? std::optional(status.st_mode) : std::nullopt;
}

bool is_private(const std::filesystem::path& folder) {
  struct stat status = {};
  return ::stat(folder.c_str(), &status) != 0 || (status.st_mode & (S_IXGRP | S_IXOTH)) == 0;
}

}  // namespace kiln::detail
