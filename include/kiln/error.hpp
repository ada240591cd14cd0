// The one exception that kiln throws. Its message names the cause and the way out.
#pragma once

#include <stdexcept>
#include <string>

namespace kiln {

enum class ErrorKind {
  invalid_input,  // a wrong name, shape, argument or file
  unavailable,    // a device, driver or compiler is missing or too old
  bad_variant,    // one variant failed to build, load, launch or match the reference
  out_of_memory,  // or out of room for a compiler's files
  failed,         // anything else: the work could not be done
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace kiln
