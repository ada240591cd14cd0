#include "bindings/python/python_tuner.hpp"

#include <exception>
#include <mutex>
#include <utility>

namespace kiln::python {
namespace {

// Threads of the library never take the GIL: one that did could not be joined while Python shuts down.
thread_local bool is_called_from_python = false;

void hear_signals(const Progress& /*progress*/) {
  if (!is_called_from_python) return;
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

struct PythonTuner::Warnings {
  std::mutex mutex;
  std::vector<std::string> messages;

  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex);
    return std::exchange(messages, {});
  }
};

PythonTuner::PythonTuner(const bindings::Settings& settings) : warnings_(std::make_shared<Warnings>()) {
  Options options = bindings::options_of(settings);
  options.progress = hear_signals;
  options.log = [warnings = warnings_](LogLevel level, const std::string& message) {
    const std::scoped_lock lock(warnings->mutex);
    if (level == LogLevel::warning) warnings->messages.push_back(message);
  };
  const nb::gil_scoped_release unlocked;
  tuner_.emplace(std::move(options));
}

PythonTuner::~PythonTuner() {
  const nb::gil_scoped_release unlocked;
  tuner_.reset();
}

void PythonTuner::run(const std::function<void(Tuner&)>& work) {
  std::exception_ptr failure;
  {
    const nb::gil_scoped_release unlocked;
    const bool outer = std::exchange(is_called_from_python, true);
    try {
      work(*tuner_);
    } catch (...) {
      failure = std::current_exception();
    }
    is_called_from_python = outer;
  }
  // Ctrl-C also ends compilers, whose failure is then of no interest.
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  for (const std::string& message : warnings_->take()) {
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 3, "kiln: %s", message.c_str()) != 0) throw nb::python_error();
  }
  if (failure) std::rethrow_exception(failure);
}

std::string text_of(nb::handle bytes) {
  const auto text = nb::cast<nb::bytes>(bytes);
  return {text.c_str(), text.size()};
}

nb::str str_of(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

bindings::Settings settings_of(nb::handle pairs) {
  bindings::Settings settings;
  for (const nb::handle pair : pairs)
    settings.emplace_back(nb::str(nb::object(pair[0])).c_str(), text_of(pair[1]));
  return settings;
}

}  // namespace kiln::python
