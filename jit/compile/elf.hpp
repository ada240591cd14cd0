// The sections of a 64-bit ELF file. All of this throws bad_variant for what lies outside the file.
#pragma once

#include <elf.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail::elf {

[[noreturn]] void refuse(const std::string& why);

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size);
std::string_view name_at(std::string_view table, std::uint32_t offset);

template <class T>
T read(std::string_view bytes, std::uint64_t offset) {
  T value{};
  slice(bytes, offset, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// The value of the first of these notes that has this type; empty if there is none.
std::string_view find_note(std::string_view notes, std::uint32_t type);
// The GNU build id among these notes, in hexadecimal; empty if there is none.
std::string build_id_in(std::string_view notes);

struct Section {
  Elf64_Shdr header;
  std::string_view name;
  std::string_view bytes;
};

// It points into the image.
struct File {
  explicit File(std::string_view image);

  [[nodiscard]] const Section& section_at(std::size_t index) const;
  [[nodiscard]] const Section* find_section(std::string_view name) const;

  Elf64_Ehdr header{};
  std::vector<Section> sections;
};

}  // namespace kiln::detail::elf
