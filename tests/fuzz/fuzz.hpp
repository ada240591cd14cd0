// What the fuzz targets share. Each is a function of this folder, and the build names one of them
// KILN_FUZZ_TARGET.
#pragma once

#include <cstdlib>
#include <span>
#include <string_view>

#include "kiln/error.hpp"

namespace kiln::fuzz {

void gguf(std::string_view input);
void entry(std::string_view input);
void bundle(std::string_view input);
void manifest(std::string_view input);
void recording(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

// Bad input may be refused as such. Any other exception is a finding.
void allowing_refusal(const auto& read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input) throw;
  }
}

}  // namespace kiln::fuzz
