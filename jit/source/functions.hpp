// The functions that an expression may call.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "jit/source/datum.hpp"

namespace kiln::detail {

struct Function {
  std::string_view name;
  std::size_t least_arguments;
  std::size_t most_arguments;
  Datum (*call)(const Datum::List& arguments, Arena& arena);
};

std::span<const Function> functions();

}  // namespace kiln::detail
