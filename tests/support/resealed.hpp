#pragma once

#include <string>

#include "jit/support/hash.hpp"

namespace kiln::test {

// Gives an edited cache entry or bundle the length and checksum that it would have been written with.
inline std::string resealed(std::string sealed) {
  for (std::size_t i = 0; i < 8; ++i) sealed[16 + i] = static_cast<char>(sealed.size() >> (8 * i));
  sealed.resize(sealed.size() - 16);
  const std::string digits = detail::hash_text(sealed);
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    sealed += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return sealed;
}

}  // namespace kiln::test
