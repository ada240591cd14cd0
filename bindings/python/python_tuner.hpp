// A tuner that works without the GIL, and still hears Ctrl-C and raises Python's warnings.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <optional>

#include "bindings/common/settings.hpp"
#include "kiln/tuner.hpp"

namespace kiln::python {

namespace nb = nanobind;

class PythonTuner {
 public:
  explicit PythonTuner(const bindings::Settings& settings);
  PythonTuner(const PythonTuner&) = delete;
  PythonTuner& operator=(const PythonTuner&) = delete;
  ~PythonTuner();

  [[nodiscard]] const Tuner& tuner() const { return *tuner_; }

  // Runs `work` without the GIL, then raises the warnings that have gathered, also those of background
  // tuning.
  void run(const std::function<void(Tuner&)>& work);

 private:
  struct Warnings;

  std::shared_ptr<Warnings> warnings_;
  std::optional<Tuner> tuner_;
};

// From Python's (name, text) pairs. A text is bytes, so that any file can be named.
bindings::Settings settings_of(nb::handle pairs);
std::string text_of(nb::handle bytes);
// Bytes that are no UTF-8, as in a compiler's messages, are replaced.
nb::str str_of(std::string_view text);

// Adds what tunes and runs a caller's own source code.
void bind_source_kernels(nb::module_& module);

}  // namespace kiln::python
