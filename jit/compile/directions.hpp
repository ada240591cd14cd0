// What a compiler must know of a user's kernel besides its text, which repeats all of it for the keys' sake.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/language.hpp"

namespace kiln::detail {

struct Directions {
  std::vector<std::string> options;  // without -I, -D and -U, which the text has followed
  // These two are set for a plain kernel: one that takes its arguments one by one, and is the only stage.
  std::optional<Language> language = {};
  std::string kernel = {};  // its name in the source, with any template arguments

  [[nodiscard]] bool is_usual() const { return options.empty() && !language; }
};

}  // namespace kiln::detail
