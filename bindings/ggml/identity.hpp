// Tells one build of ggml from another. Its interface's version alone does not fix the layout of its tables.
#pragma once

#include <ggml.h>

#include <string>

namespace kiln::ggml {

// Of the ggml in this process.
inline std::string identity() {
  return std::string("ggml ") + ggml_version() + " (commit " + ggml_commit() + ")";
}

// What identity() gave when the back end was built.
extern const char* const built_for;

}  // namespace kiln::ggml
