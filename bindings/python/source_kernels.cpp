// kiln._core.SourceKernel, on which tune_kernel and run_kernel stand.
#include "bindings/python/python_tuner.hpp"
#include "kiln/names.hpp"
#include "kiln/source_kernel.hpp"

namespace kiln::python {
namespace {

// The names are in the order of the enumerators.
template <class Enum>
Enum enum_of(const char* name, const std::vector<std::string>& names) {
  return static_cast<Enum>(match_name(name, names, "name"));
}

Bytes bytes_from(const nb::bytes& bytes) {
  const auto* first = static_cast<const std::byte*>(bytes.data());
  return {first, first + bytes.size()};
}

Configuration choices_of(nb::handle values) {
  Configuration choices;
  for (const nb::handle value : values) {
    if (nb::isinstance<nb::bool_>(value)) {
      choices.emplace_back(nb::cast<bool>(value));
    } else if (nb::isinstance<nb::int_>(value)) {
      choices.emplace_back(nb::cast<std::int64_t>(value));
    } else if (nb::isinstance<nb::float_>(value)) {
      choices.emplace_back(nb::cast<double>(value));
    } else {
      choices.emplace_back(std::string(nb::str(value).c_str()));
    }
  }
  return choices;
}

nb::list list_of(const Configuration& choices) {
  nb::list values;
  for (const Choice& choice : choices) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, std::string>) {
            values.append(str_of(value));
          } else {
            values.append(value);
          }
        },
        choice);
  }
  return values;
}

// The library copies and drops its callbacks without the GIL.
std::shared_ptr<PyObject> shared(nb::object function) {
  return {function.release().ptr(), [](PyObject* object) {
            const nb::gil_scoped_acquire locked;
            Py_DECREF(object);
          }};
}

void make_kernel(SourceKernel* self, const char* name, const char* language, nb::handle file, nb::handle text,
                 nb::handle options) {
  SourceKernel kernel{name, enum_of<Language>(language, {"cuda", "c", "opencl"}), text_of(file),
                      text_of(text)};
  for (const nb::handle option : options) kernel.compiler_options.push_back(text_of(option));
  new (self) SourceKernel(std::move(kernel));
}

void add_argument(SourceKernel& self, const char* use, const char* type, const nb::bytes& data,
                  const nb::bytes& expected, double atol) {
  Argument argument{
      "arguments[" + std::to_string(self.arguments.size()) + "]",
      enum_of<Use>(use, {"scalar", "in", "out", "in_out", "scratch"}),
      enum_of<DataType>(type, {"f4", "f8", "f2", "bf16", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"}),
      bytes_from(data)};
  argument.expected = bytes_from(expected);
  if (!argument.expected.empty()) argument.tolerance = Tolerance{.absolute = atol};
  self.arguments.push_back(std::move(argument));
}

void set_allows(SourceKernel& self, nb::object function) {
  self.allows = [allows = shared(std::move(function))](const Configuration& choices) {
    const nb::gil_scoped_acquire locked;
    return nb::cast<bool>(nb::handle(allows.get())(list_of(choices)));
  };
}

// In the order of Launch.expressions.
void set_sizes(SourceKernel& self, const nb::list& expressions) {
  const auto at = [&](std::size_t place) { return std::string(nb::cast<const char*>(expressions[place])); };
  self.problem_size = {at(0), at(1), at(2)};
  self.grid_divisors = {at(3), at(4), at(5)};
  self.block = {at(6), at(7), at(8)};
  self.shared_bytes = at(9);
}

void set_launch(SourceKernel& self, nb::object function) {
  self.launch = [launch = shared(std::move(function))](const Configuration& choices) {
    const nb::gil_scoped_acquire locked;
    const nb::object sizes = nb::handle(launch.get())(list_of(choices));
    const auto at = [&](int place) { return nb::cast<std::uint32_t>(sizes[place]); };
    return Stage{{at(0), at(1), at(2)}, {at(3), at(4), at(5)}, at(6)};
  };
}

void set_generator(SourceKernel& self, nb::object function) {
  self.generate = [generate = shared(std::move(function))](const Configuration& choices) {
    const nb::gil_scoped_acquire locked;
    return text_of(nb::handle(generate.get())(list_of(choices)));
  };
}

nb::list tune_source(const SourceKernel& self, PythonTuner& owner) {
  SourceResult result;
  owner.run([&](Tuner& tuner) { result = tune(tuner, self); });
  nb::list trials;
  for (const SourceTrial& trial : result.all_trials) {
    trials.append(nb::make_tuple(list_of(trial.configuration),
                                 trial.time_us ? nb::cast(*trial.time_us) : nb::none(), str_of(trial.outcome),
                                 str_of(trial.failure)));
  }
  return trials;
}

nb::list run_source(const SourceKernel& self, PythonTuner& owner, nb::handle values) {
  std::vector<Bytes> arguments;
  owner.run([&, choices = choices_of(values)](Tuner& tuner) { arguments = run(tuner, self, choices); });
  nb::list list;
  for (const Bytes& bytes : arguments) list.append(nb::bytes(bytes.data(), bytes.size()));
  return list;
}

}  // namespace

void bind_source_kernels(nb::module_& module) {
  nb::class_<SourceKernel>(module, "SourceKernel")
      .def("__init__", make_kernel)
      .def("add_parameter", [](SourceKernel& self, const char* name,
                               nb::handle values) { self.parameters.push_back({name, choices_of(values)}); })
      .def("add_restriction",
           [](SourceKernel& self, const char* text) { self.restrictions.emplace_back(text); })
      .def("add_argument", add_argument)
      .def("add_constant", [](SourceKernel& self, const char* name,
                              const nb::bytes& data) { self.constants.push_back({name, bytes_from(data)}); })
      .def("set_allows", set_allows)
      .def("set_sizes", set_sizes)
      .def("set_launch", set_launch)
      .def("set_generator", set_generator)
      .def("count", count_valid, nb::call_guard<nb::gil_scoped_release>())
      .def("tune", tune_source)
      .def("run", run_source);
}

}  // namespace kiln::python
