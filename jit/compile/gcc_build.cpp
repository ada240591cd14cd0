#include "jit/compile/gcc_build.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

#include "jit/compile/elf.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t notes_within = 4096;

std::optional<std::string> build_id_of(const fs::path& file) {
  std::string start(notes_within, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), notes_within);
  if (!start.starts_with(ELFMAG)) return std::nullopt;
  const auto header = elf::read<Elf64_Ehdr>(start, 0);
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = elf::read<Elf64_Phdr>(start, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type != PT_NOTE) continue;
    if (std::string id = elf::build_id_in(elf::slice(start, segment.p_offset, segment.p_filesz)); !id.empty())
      return id;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> gcc_build(const std::string& program) {
  std::error_code error;
  const fs::path file = fs::canonical(program, error);
  const std::string name = file.filename();
  const fs::path prefix = file.parent_path().parent_path();
  if (error || (!name.starts_with("g++") && name.find("-g++") == std::string::npos) ||
      !fs::is_directory(prefix / "lib/gcc", error)) {
    return std::nullopt;
  }
  try {
    if (const auto id = build_id_of(file)) return fmt::format("{} build {}\n", name, *id);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its notes lie elsewhere, so it is asked
  }
  return std::nullopt;
}

}  // namespace kiln::detail
