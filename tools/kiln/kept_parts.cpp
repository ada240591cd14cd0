#include "tools/kiln/kept_parts.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <functional>

#include "kiln/cache.hpp"
#include "kiln/files.hpp"

namespace kiln::cli {

namespace fs = std::filesystem;

std::string KeptParts::file_of(const Order& order) const {
  const std::string name =
      fmt::format("{} {}", threads_, write_letter({.order = Order{order.request, order.arch}}));
  return folder_ / fmt::format("{:016x}.kiln-part", std::hash<std::string>{}(name));
}

// It holds code, and may lie in a folder that anybody can write to.
bool KeptParts::is_ours() const {
  struct stat status = {};
  return lstat(folder_.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::optional<Bytes> KeptParts::find(const Order& order) const {
  if (!is_ours()) return std::nullopt;
  try {
    const std::string file = file_of(order);
    Bytes part(fs::file_size(file));
    std::ifstream stream(file, std::ios::binary);
    stream.read(reinterpret_cast<char*>(part.data()), static_cast<std::streamsize>(part.size()));
    return stream && verify_cache(file).damaged.empty() ? std::optional(std::move(part)) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void KeptParts::keep(const Order& order, const Bytes& part) const {
  mkdir(folder_.c_str(), 0700);
  try {
    if (is_ours()) write_file_atomically(file_of(order), part);
  } catch (const Error&) {
    return;  // if the disk is full, writing the bundle will say so
  }
}

void KeptParts::remove() const {
  if (!is_ours()) return;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.path().extension().string().starts_with(".kiln-")) fs::remove(entry, ignored);
  }
  fs::remove(folder_, ignored);
}

}  // namespace kiln::cli
