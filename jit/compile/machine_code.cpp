#include "jit/compile/machine_code.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/compile/batch.hpp"
#include "jit/compile/code_object.hpp"
#include "jit/compile/cubin.hpp"
#include "jit/compile/elf.hpp"
#include "jit/support/hash.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

// Its variables are left out, since NVRTC keeps every constexpr one, read or not. A plain kernel's may be
// tables.
MachineCode of_cubin(const elf::File& file, const Entries& entries) {
  const Cubin cubin = read_cubin(entries.image);
  std::string text;
  std::uint64_t shared = 0;
  for (int stage = 0; cubin.kernels.contains(entries.stage(stage)); ++stage) {
    const KernelFigures& kernel = cubin.kernels.at(entries.stage(stage));
    text += fmt::format("{},{},{};", kernel.registers, kernel.stack_bytes, kernel.shared_bytes);
    for (const char* kind : {".text.", ".nv.constant2."}) {
      if (const elf::Section* section = file.find_section(kind + entries.stage(stage)))
        text += section->bytes;
    }
    shared = std::max(shared, kernel.shared_bytes);
  }
  for (const auto& [name, bytes] : cubin.variables) {
    if (!entries.plain.empty() && name != "kiln_plain_origin") text += name + bytes;
  }
  return {hash_text(text), static_cast<std::int64_t>(shared)};
}

MachineCode of_code_object(const Entries& entries) {
  const CodeObject object = read_code_object(entries.image);
  std::string text = object.unnamed_constants;
  for (const auto& [name, bytes] : object.variables) {
    if (!name.starts_with("kiln_")) text += bytes;
  }
  for (const auto& [name, code] : object.code) {
    if (!object.kernels.contains(name)) text += code;
  }
  std::uint64_t shared = 0;
  for (int stage = 0; object.kernels.contains(entries.stage(stage)); ++stage) {
    const KernelFigures& kernel = object.kernels.at(entries.stage(stage));
    text += fmt::format("{},{},{};{}", kernel.registers, kernel.stack_bytes, kernel.shared_bytes,
                        object.code.at(entries.stage(stage)));
    shared = std::max(shared, kernel.shared_bytes);
  }
  return {hash_text(text), static_cast<std::int64_t>(shared)};
}

// All that is loaded, but for the variant's name and the tables that move with its length.
MachineCode of_shared_object(const elf::File& file) {
  std::string text;
  for (const elf::Section& section : file.sections) {
    const auto type = section.header.sh_type;
    if ((section.header.sh_flags & SHF_ALLOC) == 0 || type == SHT_NOTE || type == SHT_DYNSYM ||
        section.name == ".kiln_origin" || section.name.starts_with(".eh_frame")) {
      continue;
    }
    text += fmt::format("{}:{}:{}", section.name, section.header.sh_size, section.bytes);
  }
  return {hash_text(text)};
}

}  // namespace

MachineCode machine_code_of(std::span<const std::byte> binary) {
  const Entries entries = entries_of(binary);
  try {
    const elf::File file({reinterpret_cast<const char*>(entries.image.data()), entries.image.size()});
    if (file.header.e_machine == EM_AMDGPU) return of_code_object(entries);
    return file.header.e_machine == EM_CUDA ? of_cubin(file, entries) : of_shared_object(file);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace kiln::detail
