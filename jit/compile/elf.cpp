#include "jit/compile/elf.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kiln/error.hpp"

namespace kiln::detail::elf {
namespace {

constexpr std::size_t max_name_bytes = 65536;

void check_segments(std::string_view image, const Elf64_Ehdr& header) {
  if (header.e_phnum == 0) return;
  if (header.e_phentsize != sizeof(Elf64_Phdr)) refuse("its segment table has an unknown form");
  const auto table = slice(image, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const auto segment = read<Elf64_Phdr>(table, at);
    slice(image, segment.p_offset, segment.p_filesz);
  }
}

}  // namespace

void refuse(const std::string& why) {
  throw Error(ErrorKind::bad_variant,
              "the binary is not a whole CUBIN, code object or shared object: " + why);
}

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse("a part of it lies past its end");
  return bytes.substr(offset, size);
}

std::string_view name_at(std::string_view table, std::uint32_t offset) {
  const std::string_view rest = table.substr(std::min<std::size_t>(offset, table.size()), max_name_bytes);
  const std::size_t end = rest.find('\0');
  if (end == std::string_view::npos) refuse("a name has no end");
  return rest.substr(0, end);
}

std::string_view find_note(std::string_view notes, std::uint32_t type) {
  const auto padded = [](std::size_t bytes) { return (bytes + 3) / 4 * 4; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    const auto note = read<Elf64_Nhdr>(notes, 0);
    const std::size_t value = sizeof note + padded(note.n_namesz);
    const std::size_t next = value + padded(note.n_descsz);
    if (next > notes.size()) break;
    if (note.n_type == type) return notes.substr(value, note.n_descsz);
    notes.remove_prefix(next);
  }
  return {};
}

std::string build_id_in(std::string_view notes) {
  std::string id;
  for (const unsigned char byte : find_note(notes, NT_GNU_BUILD_ID)) id += fmt::format("{:02x}", byte);
  return id;
}

File::File(std::string_view image) {
  if (!image.starts_with(ELFMAG)) refuse("it is no ELF file");
  header = read<Elf64_Ehdr>(image, 0);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shentsize != sizeof(Elf64_Shdr))
    refuse("its section table has an unknown form");
  const auto table = slice(image, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Shdr)) {
    const auto entry = read<Elf64_Shdr>(table, at);
    const bool stored = entry.sh_type != SHT_NOBITS;
    sections.push_back({entry, {}, stored ? slice(image, entry.sh_offset, entry.sh_size) : ""});
  }
  const std::string_view names = section_at(header.e_shstrndx).bytes;
  for (Section& section : sections) section.name = name_at(names, section.header.sh_name);
  check_segments(image, header);
}

const Section& File::section_at(std::size_t index) const {
  if (index >= sections.size()) refuse("it names a section that it lacks");
  return sections[index];
}

const Section* File::find_section(std::string_view name) const {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found != sections.end() ? &*found : nullptr;
}

}  // namespace kiln::detail::elf
