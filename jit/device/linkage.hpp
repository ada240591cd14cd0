// What a loader must know of a user's kernel besides its binary.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kiln/task.hpp"

namespace kiln::detail {

// Where one argument of a plain kernel lies in the Call.
struct Passed {
  enum class Kind : int { pointer, integer, real, other_value, local };

  Kind kind = Kind::pointer;
  std::size_t offset = 0;
  std::size_t bytes = 0;  // of local memory, its size: the Call has nothing of it
};

struct Linkage {
  static constexpr std::size_t most_arguments = 128;

  std::string kernel;  // the name of a plain kernel; empty for stages that take the Call
  // The kernel may leave out the last ones, if they are also constants.
  std::vector<Passed> arguments;
  std::vector<Constant> constants;
};

// Throws bad_variant if the variable, of `room` bytes, is too small.
void check_room(const Constant& constant, std::size_t room);

}  // namespace kiln::detail
