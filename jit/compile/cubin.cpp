// A CUBIN is an ELF file. NVIDIA does not document its .nv.info sections; the tests hold what is read from
// them against what ptxas reports.
#include "jit/compile/cubin.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "jit/compile/elf.hpp"

namespace kiln::detail {
namespace {

using elf::name_at;
using elf::read;
using elf::refuse;
using elf::Section;
using elf::slice;

constexpr std::uint32_t info_section = SHT_LOPROC;
constexpr unsigned char entry_symbol = 0x10;
constexpr std::uint64_t reserved_shared_bytes = 1024;  // counted into each kernel's from sm_90 on

// Attribute numbers. The last belongs to .nv.compat, the others to .nv.info.
constexpr int max_threads_attribute = 0x05;
constexpr int stack_attribute = 0x12;
constexpr int parameter_attribute = 0x17;
constexpr int registers_attribute = 0x2F;
constexpr int toolkit_attribute = 0x37;
constexpr int exact_gpu_attribute = 0x09;

// An attribute is a format, a number and 16 bits: its value or, in format 4, the size of the value after it.
template <class Visit>
void for_each_attribute(std::string_view bytes, const Visit& visit) {
  for (std::size_t at = 0; at < bytes.size();) {
    const bool sized = read<std::uint8_t>(bytes, at) == 4;
    const auto value =
        sized ? slice(bytes, at + 4, read<std::uint16_t>(bytes, at + 2)) : slice(bytes, at + 2, 2);
    visit(read<std::uint8_t>(bytes, at + 1), value);
    at += 4 + (sized ? value.size() : 0);
  }
}

class Reader {
 public:
  explicit Reader(std::string_view image) : file_(image) {
    if (file_.header.e_machine != EM_CUDA) refuse("it is not for CUDA");
  }

  Cubin parse() {
    read_target();
    read_symbols();
    for (const Section& section : file_.sections) {
      if (section.header.sh_type != info_section || section.name != ".nv.info") continue;
      for_each_attribute(section.bytes, [&](int id, std::string_view value) { read_function(id, value); });
    }
    for (auto& [name, kernel] : cubin_.kernels) read_kernel(name, kernel);
    return std::move(cubin_);
  }

 private:
  // The flags were rearranged in ABI version 8, and CUDA 13 moved the 'a' out of them.
  void read_target() {
    const bool old = file_.header.e_ident[EI_ABIVERSION] < 8;
    cubin_.target.number = static_cast<int>((file_.header.e_flags >> (old ? 0 : 8)) & 0xFFU);
    if ((file_.header.e_flags & (old ? 0x800U : 0x8U)) != 0) cubin_.target.suffix = 'a';
    if (const Section* compat = file_.find_section(".nv.compat")) {
      for_each_attribute(compat->bytes, [&](int id, std::string_view value) {
        if (id == exact_gpu_attribute && read<std::uint8_t>(value, 0) != 0) cubin_.target.suffix = 'a';
      });
    }
  }

  void read_symbols() {
    const Section* table = file_.find_section(".symtab");
    if (table == nullptr) refuse("it has no symbols");
    const std::string_view names = file_.section_at(table->header.sh_link).bytes;
    for (std::size_t at = 0; at < table->bytes.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = read<Elf64_Sym>(table->bytes, at);
      const std::string name(name_at(names, symbol.st_name));
      const int type = ELF64_ST_TYPE(symbol.st_info);
      if (type == STT_FUNC && (symbol.st_other & entry_symbol) != 0) {
        if (slice(file_.section_at(symbol.st_shndx).bytes, symbol.st_value, symbol.st_size).empty())
          refuse(name + " has no code");
        kernel_of_symbol_[at / sizeof(Elf64_Sym)] = &cubin_.kernels[name];
      } else if (type == STT_OBJECT && symbol.st_shndx < SHN_LORESERVE) {
        const Section& home = file_.section_at(symbol.st_shndx);
        if (home.header.sh_type != SHT_PROGBITS) continue;
        cubin_.variables[name] = slice(home.bytes, symbol.st_value, symbol.st_size);
      }
    }
  }

  void read_function(int id, std::string_view value) {
    if (id != registers_attribute && id != stack_attribute) return;
    const auto found = kernel_of_symbol_.find(read<std::uint32_t>(value, 0));
    if (found == kernel_of_symbol_.end()) return;
    KernelFigures& kernel = *found->second;
    (id == registers_attribute ? kernel.registers : kernel.stack_bytes) = read<std::uint32_t>(value, 4);
  }

  void read_kernel(const std::string& name, KernelFigures& kernel) {
    const Section* info = file_.find_section(".nv.info." + name);
    if (info == nullptr) refuse(name + " is not described");
    std::map<int, std::uint32_t> parameters;
    for_each_attribute(info->bytes, [&](int id, std::string_view value) {
      const auto word = [&](std::size_t index) { return read<std::uint32_t>(value, 4 * index); };
      if (id == parameter_attribute) parameters[read<std::uint16_t>(value, 4)] = word(2) >> 18;
      if (id == max_threads_attribute) kernel.max_threads = std::uint64_t{word(0)} * word(1) * word(2);
      if (id == toolkit_attribute) {
        const int release = read<std::uint16_t>(value, 0);
        cubin_.toolkit = release / 10 * 1000 + release % 10 * 10;
      }
    });
    for (const auto& [ordinal, bytes] : parameters) kernel.parameter_bytes.push_back(bytes);
    if (const Section* shared = file_.find_section(".nv.shared." + name)) {
      const std::uint64_t bytes = shared->header.sh_size;
      kernel.shared_bytes = bytes - (cubin_.target.number >= 90 ? std::min(bytes, reserved_shared_bytes) : 0);
    }
  }

  elf::File file_;
  std::map<std::size_t, KernelFigures*> kernel_of_symbol_;
  Cubin cubin_;
};

}  // namespace

Cubin read_cubin(std::span<const std::byte> image) {
  return Reader({reinterpret_cast<const char*>(image.data()), image.size()}).parse();
}

}  // namespace kiln::detail
