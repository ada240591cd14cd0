// The words of an expression.
#pragma once

#include <string_view>
#include <vector>

#include "jit/source/datum.hpp"

namespace kiln::detail {

struct Token {
  enum class Kind { word, sign, literal, end };

  Kind kind;
  std::string_view text;  // a word may have dots in it
  Datum value = {};
};

// The last is an end. Strings go into `arena`. Throws Undefined.
std::vector<Token> tokens_of(std::string_view text, Arena& arena);

}  // namespace kiln::detail
