// A cache folder's entries, as files. layout.hpp gives their names.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "jit/cache/envelope.hpp"
#include "jit/cache/record.hpp"

namespace kiln::detail {

// Reading throws BadEntry. Writing throws std::system_error, or BadEntry rather than replace a newer format.
class Folder {
 public:
  using Path = std::filesystem::path;

  struct Listing {
    std::vector<Path> records;
    std::vector<Path> binaries;
    std::vector<Path> learned;    // the advisor and its samples
    std::vector<Path> leftovers;  // unfinished, or damaged and set aside
    std::vector<Path> turns;
    std::vector<Path> journal;
    std::vector<Path> folders;  // innermost first, without the root
  };

  explicit Folder(Path root) : root_(std::move(root)) {}

  [[nodiscard]] const Path& root() const { return root_; }
  // Why no code may be loaded from it, or nothing.
  [[nodiscard]] std::string refusal() const;
  void make_root() const;
  // One inside the root, and the root too.
  void make_folder(const Path& folder) const;

  [[nodiscard]] Path record_file(const RecordKey& key) const;
  [[nodiscard]] Path binary_file(const std::string& key) const;
  [[nodiscard]] Path turn_file(const RecordKey& key) const;
  // These hold only names that kiln gives. All but the first are sorted.
  [[nodiscard]] static std::vector<Path> problems_in(const Path& operation);
  [[nodiscard]] static std::vector<Path> records_in(const Path& problem);
  [[nodiscard]] Listing list() const;

  [[nodiscard]] Record read_record(const Path& file) const;
  [[nodiscard]] static Bytes read_binary(const Path& file);
  // The JSON of an advisor, or of samples.
  [[nodiscard]] static Bytes read_learned(const Path& file);
  // Both return the file's size.
  std::uint64_t write_record(const Record& record) const;
  std::uint64_t write_binary(const std::string& key, const Bytes& binary) const;

  // Whether an entry is of a newer format, or cannot be read.
  [[nodiscard]] static bool is_protected(const Path& entry);
  // These rename damaged entries, so that they are kept for a look but never read again. The second stops
  // after a second.
  static void set_aside_if_damaged(const Path& entry);
  void set_aside_damage() const;

 private:
  [[nodiscard]] std::uint64_t write(const Path& entry, const Bytes& payload) const;

  Path root_;
};

}  // namespace kiln::detail
