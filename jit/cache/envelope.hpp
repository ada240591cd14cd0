// The wrapping of every stored file. docs/cache.md gives its layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "kiln/workload.hpp"

namespace kiln::detail {

// Raised only for a change that older readers cannot skip. Appending a field is no such change.
inline constexpr std::uint32_t format_version = 1;

enum class EntryKind : std::uint32_t { record = 1, binary = 2, bundle = 3, advisor = 16, samples = 17 };

// Its message does not name the file.
class BadEntry : public std::runtime_error {
 public:
  enum class Fault { missing, damaged, newer, unreadable };

  BadEntry(Fault fault, const std::string& why) : std::runtime_error(why), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }
  // Whether the file may be sound, and so must be left as it is.
  [[nodiscard]] bool is_protected() const { return fault_ == Fault::newer || fault_ == Fault::unreadable; }

 private:
  Fault fault_;
};

[[noreturn]] void throw_damaged(std::string_view why);

// Whether `text` is 32 lower-case hexadecimal digits, as every entry's key is.
bool is_digest(std::string_view text);

inline constexpr std::string_view bundle_key = "00000000000000000000000000000000";

// Throws std::system_error if the payload is past its kind's limit.
Bytes seal(EntryKind kind, std::string_view key, std::span<const std::byte> payload);

// Both return the payload, or throw BadEntry.
Bytes unseal(EntryKind kind, std::string_view key, std::span<const std::byte> sealed);
Bytes read_sealed(EntryKind kind, std::string_view key, const std::filesystem::path& file);

}  // namespace kiln::detail
