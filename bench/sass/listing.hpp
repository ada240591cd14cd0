// Machine code as cuobjdump lists it, and the loops in it.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kiln::bench {

struct Instruction {
  unsigned long address = 0;
  bool predicated = false;
  std::string opcode;     // "LDG"
  std::string modifiers;  // ".E.128"
  std::string operands;
};

using Function = std::vector<Instruction>;
using Listing = std::map<std::string, Function>;

Listing parse_listing(const std::string& text);
// Throws unavailable without cuobjdump.
Listing disassemble(const std::string& cubin_file);

// For one thread. A tensor core's instruction counts as that thread's share of its products.
struct Tally {
  int instructions = 0;
  int dots = 0;                  // of four bytes
  int multiply_adds = 0;         // into F32
  int paired_multiply_adds = 0;  // two F16 at once
  int barriers = 0;
};

Tally tally(std::span<const Instruction> code);

// In bits, from global memory. Empty if there is none, or if a bulk copy brings the data.
std::optional<int> widest_load(const Function& function);

// What all threads of a launch execute.
struct Work {
  int Tally::* kind;  // of the products
  double products = 1;
  double barriers = 0;
};

struct LoopCost {
  double trips = 0;
  double instructions = 0;
};

// What it takes the cheapest outermost loop that reads global memory to do the work. The others are for
// misaligned data, or for the remainder of an unrolled loop. Where the products are in an inner loop,
// barriers tell the trips of the outer one. Any other inner loop counts once for each of those.
std::optional<LoopCost> main_loop(const Function& function, const Work& work);

}  // namespace kiln::bench
