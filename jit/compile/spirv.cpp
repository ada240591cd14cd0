// The numbers are those of Khronos's SPIR-V specification, chapter 3.
#include "jit/compile/spirv.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <string>

#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

using Word = std::uint32_t;
using Instruction = std::span<Word>;  // the first word holds the length and the operation

constexpr Word magic = 0x07230203;
constexpr std::size_t header_words = 5;
constexpr Word length_to_replace = 0x4B494C;  // as in gpu/port/spirv.cuh

enum Operation : Word {
  source = 3,
  entry_point = 15,
  execution_mode = 16,
  capability = 17,
  type_array = 28,
  type_struct = 30,
  type_pointer = 32,
  type_function = 33,
  constant = 43,
  function = 54,
};

constexpr Word opencl_c = 3;
constexpr Word version_2_0 = 200000;
constexpr Word local_size = 17;
constexpr Word subgroup_size = 35;
constexpr Word subgroup_dispatch = 58;

[[noreturn]] void refuse_module(const std::string& why) {
  throw Error(ErrorKind::bad_variant, "the binary " + why);
}

Word operation_of(Instruction instruction) { return instruction[0] & 0xFFFFU; }

Word& operand(Instruction instruction, std::size_t number) {
  if (number + 1 >= instruction.size()) refuse_module("has an instruction that is cut short");
  return instruction[number + 1];
}

void append(std::vector<Word>& words, Operation operation, std::initializer_list<Word> operands) {
  words.push_back(static_cast<Word>(operands.size() + 1) << 16 | operation);
  words.insert(words.end(), operands);
}

// A view of a module's words, through which they can be changed.
class Listing {
 public:
  explicit Listing(std::span<Word> words) {
    for (words = words.subspan(header_words); !words.empty();) {
      const std::size_t length = words[0] >> 16;
      if (length == 0 || length > words.size()) refuse_module("has an instruction that is cut short");
      add(words.first(length));
      words = words.subspan(length);
    }
  }

  [[nodiscard]] const std::vector<Instruction>& instructions() const { return instructions_; }

  [[nodiscard]] Instruction find(Word id, Operation operation) const {
    const auto found = by_id_.find(id);
    if (found == by_id_.end() || operation_of(found->second) != operation)
      refuse_module("has a stage that does not take one Call");
    return found->second;
  }

  [[nodiscard]] Word stage(int number) const {
    const std::string name = "kiln_stage" + std::to_string(number);
    const auto found = entries_.find(name);
    if (found == entries_.end()) refuse_module("has no " + name);
    return found->second;
  }

  // Its one parameter points to a struct that holds an array of 64-bit words.
  [[nodiscard]] std::size_t call_bytes(Word stage) const {
    const Instruction signature = find(operand(find(stage, function), 3), type_function);
    const Instruction pointer = find(operand(signature, 2), type_pointer);
    const Instruction array = find(operand(find(operand(pointer, 2), type_struct), 1), type_array);
    return std::size_t{8} * operand(find(operand(array, 2), constant), 2);
  }

 private:
  void add(Instruction instruction) {
    instructions_.push_back(instruction);
    const Word operation = operation_of(instruction);
    if (operation == constant || operation == function) by_id_[operand(instruction, 1)] = instruction;
    if (operation >= type_array && operation <= type_function) by_id_[operand(instruction, 0)] = instruction;
    if (operation != entry_point) return;
    const auto* name = reinterpret_cast<const char*>(&operand(instruction, 2));
    entries_[{name, strnlen(name, (instruction.size() - 3) * sizeof(Word))}] = operand(instruction, 1);
  }

  std::vector<Instruction> instructions_;
  std::map<Word, Instruction> by_id_;
  std::map<std::string, Word> entries_;
};

void fill_in(const Listing& listing, Word shared_bytes) {
  for (const Instruction instruction : listing.instructions()) {
    // Drivers find their built-in functions by the source's language.
    if (operation_of(instruction) == source) {
      operand(instruction, 0) = opencl_c;
      operand(instruction, 1) = version_2_0;
    }
    if (operation_of(instruction) != type_array) continue;
    Word& length = operand(listing.find(operand(instruction, 2), constant), 2);
    if (length == length_to_replace) length = shared_bytes;
  }
}

}  // namespace

bool is_spirv(std::span<const std::byte> binary) {
  return binary.size() >= header_words * sizeof(Word) &&
         std::memcmp(binary.data(), &magic, sizeof magic) == 0;
}

PlannedSpirv with_plan(std::span<const std::byte> binary, const Plan& plan) {
  if (!is_spirv(binary) || binary.size() % sizeof(Word) != 0) refuse_module("is not SPIR-V");
  std::vector<Word> words(binary.size() / sizeof(Word));
  std::memcpy(words.data(), binary.data(), binary.size());
  const Listing listing(words);

  PlannedSpirv planned{{words.begin(), words.begin() + header_words}};
  std::vector<Word> modes;
  Word shared_bytes = 16;  // an array may not be empty
  for (int number = 0; number < plan.count; ++number) {
    const Stage& stage = plan.stages.at(number);
    const Word entry = listing.stage(number);
    append(modes, execution_mode, {entry, local_size, stage.block.x, stage.block.y, stage.block.z});
    append(modes, execution_mode, {entry, subgroup_size, spirv_warp_size});
    shared_bytes = std::max(shared_bytes, stage.shared_bytes);
    planned.call_bytes = listing.call_bytes(entry);
  }
  fill_in(listing, shared_bytes);

  append(planned.words, capability, {subgroup_dispatch});
  Word previous = capability;
  for (const Instruction instruction : listing.instructions()) {
    if (previous == entry_point && operation_of(instruction) != entry_point)
      planned.words.insert(planned.words.end(), modes.begin(), modes.end());
    planned.words.insert(planned.words.end(), instruction.begin(), instruction.end());
    previous = operation_of(instruction);
  }
  return planned;
}

}  // namespace kiln::detail
