// A code object is an ELF file with a note in MessagePack. LLVM's "User Guide for AMDGPU Backend" describes
// it.
#include "jit/compile/code_object.hpp"

#include <algorithm>
#include <string_view>

#include "jit/compile/elf.hpp"

namespace kiln::detail {
namespace {

using elf::read;
using elf::refuse;
using elf::slice;

constexpr std::uint32_t metadata_note = 32;
constexpr int max_note_depth = 16;

// A number, a string, an array, or a map whose keys and values take turns.
struct Value {
  std::uint64_t number = 0;
  std::string_view text = {};
  std::vector<Value> items = {};

  [[nodiscard]] const Value* find(std::string_view key) const {
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      if (items[i].text == key) return &items[i + 1];
    }
    return nullptr;
  }

  [[nodiscard]] const Value& at(std::string_view key) const {
    const Value* found = find(key);
    if (found == nullptr) refuse("its metadata has no " + std::string(key));
    return *found;
  }

  [[nodiscard]] std::uint32_t count(std::string_view key) const {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(at(key).number, INT32_MAX));
  }
};

// The part of MessagePack that the metadata uses.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  Value next(int depth = 0) {
    if (depth > max_note_depth) refuse("its metadata nests too deep");
    const std::uint64_t tag = number(1);
    if (tag < 0x80) return {tag};
    if (tag < 0x90) return list(2 * (tag - 0x80), depth);
    if (tag < 0xA0) return list(tag - 0x90, depth);
    if (tag < 0xC0) return {.text = take(tag - 0xA0)};
    if (tag == 0xC0 || tag == 0xC2 || tag == 0xC3) return {tag & 1};
    if (tag >= 0xCC && tag <= 0xD3) return {number(1 << (tag - 0xCC) % 4)};
    if (tag >= 0xD9 && tag <= 0xDB) return {.text = take(number(1 << (tag - 0xD9)))};
    if (tag >= 0xDC && tag <= 0xDF) return list(number(2 << tag % 2) * (tag < 0xDE ? 1 : 2), depth);
    refuse("its metadata has a value of an unknown type");
  }

 private:
  std::string_view take(std::uint64_t bytes) {
    const std::string_view taken = slice(rest_, 0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  std::uint64_t number(int bytes) {
    std::uint64_t value = 0;
    for (const unsigned char byte : take(bytes)) value = value << 8 | byte;
    return value;
  }

  Value list(std::uint64_t count, int depth) {
    Value value;
    while (value.items.size() < count) value.items.push_back(next(depth + 1));
    return value;
  }

  std::string_view rest_;
};

Value metadata_of(const elf::File& file) {
  for (const elf::Section& section : file.sections) {
    if (section.header.sh_type != SHT_NOTE) continue;
    const std::string_view note = elf::find_note(section.bytes, metadata_note);
    if (!note.empty()) return Unpacker(note).next();
  }
  refuse("it has no metadata");
}

KernelFigures figures_of(const Value& kernel) {
  KernelFigures figures{.registers = kernel.count(".vgpr_count"),
                        .stack_bytes = kernel.count(".private_segment_fixed_size"),
                        .shared_bytes = kernel.count(".group_segment_fixed_size"),
                        .max_threads = kernel.count(".max_flat_workgroup_size"),
                        .warp_size = kernel.count(".wavefront_size")};
  for (const char* key : {".vgpr_spill_count", ".sgpr_spill_count"})
    figures.spilled_registers += kernel.find(key) != nullptr ? kernel.count(key) : 0;
  if (const Value* arguments = kernel.find(".args")) {
    for (const Value& argument : arguments->items) {
      // The runtime fills in the hidden ones.
      if (!argument.at(".value_kind").text.starts_with("hidden_"))
        figures.parameter_bytes.push_back(argument.count(".size"));
    }
  }
  return figures;
}

void read_symbols(const elf::File& file, CodeObject& object) {
  const elf::Section* table = file.find_section(".symtab");
  if (table == nullptr) table = file.find_section(".dynsym");
  if (table == nullptr) refuse("it has no symbols");
  const std::string_view names = file.section_at(table->header.sh_link).bytes;
  const elf::Section* constants = file.find_section(".rodata");
  std::vector<bool> is_named(constants != nullptr ? constants->bytes.size() : 0);
  std::uint64_t zeros_left = 1 << 20;  // enough for __constant__ variables, which take no room in the file
  for (std::size_t at = 0; at < table->bytes.size(); at += sizeof(Elf64_Sym)) {
    const auto symbol = read<Elf64_Sym>(table->bytes, at);
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_OBJECT) || symbol.st_shndx >= SHN_LORESERVE) continue;
    const elf::Section& home = file.section_at(symbol.st_shndx);
    const std::string name(elf::name_at(names, symbol.st_name));
    if (home.header.sh_type == SHT_NOBITS && symbol.st_size <= zeros_left) {
      zeros_left -= symbol.st_size;
      object.variables[name] = std::string(symbol.st_size, '\0');
    }
    if (home.header.sh_type != SHT_PROGBITS) continue;
    const std::uint64_t offset = symbol.st_value - home.header.sh_addr;
    (type == STT_FUNC ? object.code : object.variables)[name] = slice(home.bytes, offset, symbol.st_size);
    if (&home == constants)
      std::fill_n(is_named.begin() + static_cast<std::ptrdiff_t>(offset), symbol.st_size, true);
  }
  for (std::size_t at = 0; at < is_named.size(); ++at) {
    if (!is_named[at]) object.unnamed_constants += constants->bytes[at];
  }
}

}  // namespace

CodeObject read_code_object(std::span<const std::byte> image) {
  const elf::File file({reinterpret_cast<const char*>(image.data()), image.size()});
  if (file.header.e_machine != EM_AMDGPU) refuse("it is not for AMD's GPUs");
  const Value metadata = metadata_of(file);
  CodeObject object;
  // "amdgcn-amd-amdhsa--gfx90a", and perhaps ":xnack-"
  const std::string_view target = metadata.at("amdhsa.target").text;
  const std::size_t start = target.find("gfx");
  if (start == std::string_view::npos) refuse("it names no architecture");
  object.target = target.substr(start, target.find(':', start) - start);
  read_symbols(file, object);
  for (const Value& kernel : metadata.at("amdhsa.kernels").items) {
    const std::string name(kernel.at(".name").text);
    if (object.code[name].empty() || !object.variables.contains(kernel.at(".symbol").text))
      refuse(name + " has no code");
    object.kernels[name] = figures_of(kernel);
  }
  return object;
}

}  // namespace kiln::detail
