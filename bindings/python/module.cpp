// kiln._core. The package around it gives these their public form.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings/python/launcher.hpp"
#include "bindings/python/python_tuner.hpp"
#include "kiln/pack.hpp"
#include "kiln/request.hpp"

namespace kiln::python {
namespace {

void raise(const char* name, const char* message) {
  PyErr_SetObject(nb::module_::import_("kiln._errors").attr(name).ptr(), str_of(message).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const WrongType& error) {
    raise("InvalidType", error.what());
  } catch (const Error& error) {
    raise(error.kind() == ErrorKind::invalid_input   ? "InvalidInput"
          : error.kind() == ErrorKind::unavailable   ? "Unavailable"
          : error.kind() == ErrorKind::out_of_memory ? "OutOfMemory"
                                                     : "Error",
          error.what());
  }
}

nb::dict dict_of(const Fields& fields) {
  nb::dict dict;
  for (const Field& field : fields) dict[field.name.c_str()] = field.value;
  return dict;
}

// In the order of the Python classes' fields.
nb::tuple tuple_of(const Result& result) {
  return nb::make_tuple(result.op, result.quant, dict_of(result.shape), dict_of(result.settings),
                        result.kernel, dict_of(result.params), result.time_us, result.default_us, result.nmse,
                        result.trials, std::string(to_string(result.source)), result.notes);
}

nb::tuple tuple_of(const DeviceInfo& device) {
  return nb::make_tuple(device.id, device.backend, device.name, device.target, device.compute_units,
                        device.memory_bytes, device.bandwidth_gbs, device.peak_tflops, device.cache_bytes,
                        device.warp_size, device.max_threads_per_block);
}

template <class Item>
nb::list list_of(const std::vector<Item>& items) {
  nb::list list;
  for (const Item& item : items) list.append(tuple_of(item));
  return list;
}

void bind_tuner(nb::module_& module) {
  nb::class_<PythonTuner>(module, "Tuner")
      .def("__init__",
           [](PythonTuner* self, nb::handle settings) { new (self) PythonTuner(settings_of(settings)); })
      .def("device", [](const PythonTuner& self) { return tuple_of(self.tuner().device()); })
      .def("compiled", [](const PythonTuner& self) { return self.tuner().compiled(); })
      .def("preferred_layout",
           [](const PythonTuner& self, const std::string& type) {
             const Layout layout = preferred_layout(find_format(type), self.tuner().limits().kind);
             return std::string(enum_names(layout).at(static_cast<std::size_t>(layout)));
           })
      .def("save_cache",
           [](PythonTuner& self, nb::handle path) {
             self.run([file = text_of(path)](Tuner& tuner) { tuner.save_cache(file); });
           })
      .def("clear_cache", [](PythonTuner& self) { self.run([](Tuner& tuner) { tuner.clear_cache(); }); });
}

// With `sizes`, as Tuner::tune_operation; else with `fields`, as Tuner::prepare.
void make_launcher(Launcher* self, PythonTuner& owner, const std::string& name, const std::string& type,
                   nb::handle fields, const std::optional<std::vector<std::int64_t>>& sizes) {
  const bindings::Settings settings = settings_of(fields);
  std::optional<TunedOperation> tuned;
  owner.run([&](Tuner& tuner) {
    if (sizes) {
      tuned = tuner.tune_operation(name, *sizes, type);
    } else {
      const Task task = bindings::task_of(name, type, settings);
      tuned.emplace(tuner.prepare(task), task.problem);
    }
  });
  new (self) Launcher(*tuned, owner.tuner().device());
}

void bind_operation(nb::module_& module) {
  nb::class_<Launcher>(module, "Operation")
      .def("__init__", make_launcher, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("__call__", &Launcher::launch)
      .def("_results", [](const Launcher& self) { return list_of(self.operation().prepared().results()); })
      .def("_workspace_bytes",
           [](const Launcher& self) { return self.operation().prepared().workspace_bytes(); })
      .def("_operands",
           [](const Launcher& self) {
             nb::list names;
             for (const bindings::Operand& operand : self.operation().interface().operands)
               names.append(operand.name);
             return names;
           })
      .def(
          "_wait",
          [](const Launcher& self, double seconds) { return self.operation().prepared().wait_for(seconds); },
          nb::call_guard<nb::gil_scoped_release>());
}

void bind_weights(nb::module_& module) {
  using Rows = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  using Packed = nb::ndarray<std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
  module.def("packed_bytes",
             [](const std::string& type, const std::string& layout, std::int64_t n, std::int64_t k) {
               return packed_bytes(find_format(type), bindings::layout_of(layout), n, k);
             });
  module.def("pack", [](const std::string& type, const std::string& name, std::int64_t n, std::int64_t k,
                        const Rows& rows, const Packed& packed) {
    const Format& format = find_format(type);
    const Layout layout = bindings::layout_of(name);
    const std::size_t bytes = packed_bytes(format, Layout::gguf, n, k);
    if (rows.size() != bytes || packed.size() != packed_bytes(format, layout, n, k)) {
      throw Error(ErrorKind::invalid_input, "pack: such weights take " + std::to_string(bytes) +
                                                " bytes, but these have " + std::to_string(rows.size()));
    }
    const nb::gil_scoped_release unlocked;
    if (bytes != 0) pack(format, layout, n, k, rows.data(), packed.data());
  });
}

}  // namespace
}  // namespace kiln::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  namespace python = kiln::python;
  nanobind::register_exception_translator(python::translate);
  // Objects that live until the end, in a daemon thread say, are no fault of the caller's.
  nanobind::set_leak_warnings(false);
  module.attr("version") = KILN_VERSION;
  module.def("devices", [] { return python::list_of(kiln::list_devices().devices); });
  python::bind_tuner(module);
  python::bind_operation(module);
  python::bind_weights(module);
  python::bind_source_kernels(module);
}
