// What is counted: the default variant of each GPU family of each operation.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/request.hpp"

namespace kiln::bench {

// What a family's cost grows with.
enum class Bound {
  weights,   // it reads each weight once, for a few rows of x
  memory,    // it reads its largest arrays once
  products,  // it reads its operands many times
};

struct Subject {
  Request request;  // with one kernel
  Request traced;   // smaller, for the emulator; a block does the same in both
  Bound bound = Bound::memory;
  std::string arch;
  Point point;
  std::string params;
};

// "q4_k dp4a sm_90". Any operation but matmul starts with its name.
std::string name_of(const Subject& subject);

// A family's architectures follow each other.
std::vector<Subject> all_subjects();

}  // namespace kiln::bench
