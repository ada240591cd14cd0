#include "bench/sass/listing.hpp"

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <sstream>

#include "jit/compile/process.hpp"
#include "jit/compile/scratch.hpp"
#include "kiln/error.hpp"

namespace kiln::bench {
namespace {

// "  /*01f0*/  @!P0 LDG.E.128 R4, [R2.64] ;  /* 0x... */"
std::optional<Instruction> parse_instruction(const std::string& line) {
  std::istringstream words(line.substr(0, line.find(';')));
  std::string address;
  Instruction instruction;
  if (!(words >> address >> instruction.opcode) || !address.starts_with("/*") || !address.ends_with("*/"))
    return std::nullopt;
  instruction.address = std::stoul(address.substr(2), nullptr, 16);
  instruction.predicated = instruction.opcode.starts_with('@');
  if (instruction.predicated) words >> instruction.opcode;
  const std::size_t dot = std::min(instruction.opcode.find('.'), instruction.opcode.size());
  instruction.modifiers = instruction.opcode.substr(dot);
  instruction.opcode.resize(dot);
  std::getline(words, instruction.operands);
  return instruction;
}

// Where a branch at `index` goes back to.
std::optional<std::size_t> loop_start(std::span<const Instruction> code, std::size_t index) {
  const Instruction& branch = code[index];
  const std::size_t number = branch.operands.rfind("0x");
  if (branch.opcode != "BRA" || number == std::string::npos) return std::nullopt;
  const unsigned long target = std::stoul(branch.operands.substr(number), nullptr, 16);
  if (target >= branch.address || target < code.front().address) return std::nullopt;
  return std::ranges::lower_bound(code, target, {}, &Instruction::address) - code.begin();
}

bool reads_global_memory(const Instruction& instruction) {
  return instruction.opcode == "LDG" || instruction.opcode == "LDGSTS";
}

// Rare paths lie after the end of a kernel, and jump back into it.
bool ends_kernel(const Instruction& instruction) {
  return instruction.opcode == "EXIT" && !instruction.predicated;
}

using Code = std::span<const Instruction>;

// In order, and none inside another.
std::vector<Code> outermost_loops(Code code) {
  std::vector<Code> loops;
  for (std::size_t end = 0; end < code.size(); ++end) {
    const std::optional<std::size_t> start = loop_start(code, end);
    if (!start) continue;
    const Code body = code.subspan(*start, end + 1 - *start);
    if (std::ranges::any_of(body, ends_kernel)) continue;
    std::erase_if(loops, [&](Code inner) { return inner.data() >= body.data(); });
    loops.push_back(body);
  }
  return loops;
}

std::optional<LoopCost> cost_of(Code loop, const Work& work) {
  Tally outer = tally(loop);
  std::optional<Tally> inner;
  for (const Code body : outermost_loops(loop.subspan(1))) {
    const Tally counts = tally(body);
    const int products = counts.*work.kind;
    if (products == 0) continue;
    outer.instructions -= counts.instructions;
    outer.*work.kind -= products;
    if (!inner || counts.instructions * (*inner).*work.kind < inner->instructions * products) inner = counts;
  }
  if (!inner) {
    if (outer.*work.kind == 0) return std::nullopt;
    const double trips = work.products / outer.*work.kind;
    return LoopCost{trips, trips * outer.instructions};
  }
  if (outer.barriers == 0 || work.barriers == 0) return std::nullopt;
  const double trips = work.barriers / outer.barriers;
  const double inner_trips = (work.products - trips * outer.*work.kind) / (*inner).*work.kind;
  return LoopCost{trips, trips * outer.instructions + inner_trips * inner->instructions};
}

// ".16832" is 16 x 8 x 32 products, shared by 32 lanes.
int products_per_lane(const Instruction& mma) {
  if (!mma.modifiers.starts_with(".168"))
    throw Error(ErrorKind::failed, "cannot count " + mma.opcode + mma.modifiers);
  return 4 * std::stoi(mma.modifiers.substr(4));
}

}  // namespace

Listing parse_listing(const std::string& text) {
  const std::string heading = "Function : ";
  Listing listing;
  Function* function = nullptr;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t at = line.find(heading); at != std::string::npos) {
      function = &listing[line.substr(at + heading.size())];
    } else if (const auto instruction = parse_instruction(line); instruction && function != nullptr) {
      function->push_back(*instruction);
    }
  }
  return listing;
}

Listing disassemble(const std::string& cubin_file) {
  const auto tool = detail::find_program("cuobjdump");
  if (!tool) throw Error(ErrorKind::unavailable, "cuobjdump is not on the PATH; run tools/setup sass");
  // A listing is longer than run_process keeps.
  const detail::ScratchFolder folder;
  const std::string file = folder.path() / "listing";
  const detail::Outcome outcome = detail::run_process(
      {"/bin/sh", "-c", R"("$0" -sass "$1" >"$2")", *tool, cubin_file, file}, {}, std::chrono::minutes(2));
  if (!outcome.succeeded)
    throw Error(ErrorKind::failed, "cuobjdump cannot read " + cubin_file + ": " + outcome.output);
  std::ifstream text(file);
  return parse_listing({std::istreambuf_iterator<char>(text), {}});
}

Tally tally(std::span<const Instruction> code) {
  Tally counts{.instructions = static_cast<int>(code.size())};
  for (const Instruction& instruction : code) {
    if (instruction.opcode == "IDP") ++counts.dots;
    if (instruction.opcode == "FFMA") ++counts.multiply_adds;
    if (instruction.opcode == "IMMA") counts.dots += products_per_lane(instruction) / 4;
    if (instruction.opcode == "HMMA") counts.multiply_adds += products_per_lane(instruction);
    if (instruction.opcode == "BAR") ++counts.barriers;
    // With -RZ, it only sets a register to a constant.
    if (instruction.opcode == "HFMA2" && instruction.operands.find("-RZ") == std::string::npos)
      ++counts.paired_multiply_adds;
  }
  return counts;
}

std::optional<int> widest_load(const Function& function) {
  std::optional<int> widest;
  for (const Instruction& instruction : function) {
    if (instruction.opcode == "UBLKCP") return std::nullopt;
    if (!reads_global_memory(instruction)) continue;
    const auto has = [&](const char* part) { return instruction.modifiers.find(part) != std::string::npos; };
    const int bits = has(".128")                  ? 128
                     : has(".64")                 ? 64
                     : has(".U16") || has(".S16") ? 16
                     : has(".U8") || has(".S8")   ? 8
                                                  : 32;
    widest = std::max(widest.value_or(0), bits);
  }
  return widest;
}

std::optional<LoopCost> main_loop(const Function& function, const Work& work) {
  std::optional<LoopCost> best;
  for (const Code loop : outermost_loops(function)) {
    if (std::ranges::none_of(loop, reads_global_memory)) continue;
    const std::optional<LoopCost> cost = cost_of(loop, work);
    if (cost && (!best || cost->instructions < best->instructions)) best = cost;
  }
  return best;
}

}  // namespace kiln::bench
