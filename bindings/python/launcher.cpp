#include "bindings/python/launcher.hpp"

#include <algorithm>
#include <string_view>

#include "bindings/python/fit.hpp"

namespace kiln::python {
namespace {

using bindings::Argument;
using bindings::Operand;

constexpr std::size_t most_operands = 12;

// Of no type if DLPack has no pointers into this device's memory.
DlDevice dl_device_of(const DeviceInfo& device) {
  if (device.backend == "cpu" || device.backend == "emulator") return {memory::host, 0};
  if (device.backend != "cuda" && device.backend != "rocm") return {};
  return {device.backend == "cuda" ? memory::cuda : memory::rocm,
          std::stoi(device.id.substr(device.id.find(':') + 1))};
}

}  // namespace

struct Launcher::Launch {
  explicit Launch(const bindings::AnyCall& defaults) : call(defaults) {}

  bindings::AnyCall call;
  std::int64_t extent = 0;
  std::optional<void*> stream;
  std::array<nb::handle, most_operands> objects;
  std::array<Tensor, most_operands> tensors;
  std::array<Placement, most_operands> places;
};

Launcher::Launcher(const TunedOperation& tuned, const DeviceInfo& device)
    : operation_(tuned),
      operands_(operation_.interface().operands),
      device_id_(device.id),
      device_(dl_device_of(device)) {
  operands_.push_back({.name = "workspace",
                       .offset = operation_.argument("workspace").offset,
                       .scalar = bindings::Scalar::byte,
                       .is_written = true,
                       .is_optional = true});
  if (operands_.size() > most_operands) operation_.refuse("it has too many arguments for Python");
}

void Launcher::refuse_call(const std::string& why) const {
  std::string names;
  for (const Operand& operand : operands_) names += operand.name + (operand.is_optional ? "=None, " : ", ");
  for (const Argument& argument : operation_.interface().arguments) {
    if (argument.kind == Argument::Kind::real) names += argument.name + "=..., ";
  }
  throw WrongType(operation_.name() + ": " + why + "; as prepared, it takes (" + names + "stream=None)");
}

void Launcher::sort_arguments(Launch& launch, const nb::args& placed, const nb::kwargs& named) const {
  if (placed.size() >= operands_.size()) refuse_call("there are too many arguments");
  for (std::size_t i = 0; i < placed.size(); ++i) launch.objects[i] = placed[i].ptr();
  for (const auto [key, value] : named) {
    const char* text = PyUnicode_AsUTF8(key.ptr());
    if (text == nullptr) throw nb::python_error();
    const std::string_view name = text;
    if (const auto operand = std::ranges::find(operands_, name, &Operand::name); operand != operands_.end()) {
      nb::handle& object = launch.objects[static_cast<std::size_t>(operand - operands_.begin())];
      if (object) refuse_call(operand->name + " is given twice");
      object = value;
    } else if (name == "stream") {
      if (!value.is_none()) launch.stream = stream_of(value);
    } else {
      const std::vector<Argument>& arguments = operation_.interface().arguments;
      const auto argument = std::ranges::find(arguments, name, &Argument::name);
      if (argument == arguments.end() || argument->kind != Argument::Kind::real)
        refuse_call("there is no argument '" + std::string(name) + "'");
      double number = 0;
      if (!nb::try_cast(value, number)) refuse_call(argument->name + " must be a number");
      operation_.set_number(launch.call, *argument, number);
    }
  }
}

// The quick ways come first, so that the others know the stream.
void Launcher::open_tensors(Launch& launch) const {
  std::array<bool, most_operands> is_left = {};
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    nb::handle& object = launch.objects[i];
    if (object.is_none()) object = {};
    if (!object && !operands_[i].is_optional) refuse_call(operands_[i].name + " is missing");
    is_left[i] = object && !launch.tensors[i].view(object, launch.stream);
  }
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    if (!launch.objects[i]) continue;
    if (is_left[i] && !launch.tensors[i].import(launch.objects[i], launch.stream)) {
      throw WrongType(operation_.name() + ": " + operands_[i].name +
                      " must be a tensor that supports DLPack 1, and not " +
                      nb::inst_name(launch.objects[i]).c_str());
    }
    Fit{operation_, operands_[i], launch.tensors[i]}.check_kind(device_);
  }
}

void Launcher::place_tensors(Launch& launch) const {
  const std::size_t workspace = operands_.size() - 1;
  std::optional<std::int64_t> extent;
  bool is_indexed = false;
  for (std::size_t i = 0; i < workspace; ++i) {
    if (!launch.objects[i]) continue;
    if (!extent) extent = Fit{operation_, operands_[i], launch.tensors[i]}.extent();
    is_indexed = is_indexed || operands_[i].indexes_cache;
  }
  launch.extent = extent.value_or(operation_.interface().largest_extent);

  for (std::size_t i = 0; i < workspace; ++i) {
    if (!launch.objects[i]) continue;
    const Operand& operand = operands_[i];
    const Fit fit{operation_, operand, launch.tensors[i]};
    launch.call.set(operand.offset, fit.tensor.data);
    if (operand.block_scalars != 0) {
      launch.places[i] = fit.place_cache(is_indexed ? 1 : launch.extent, launch.call);
      continue;
    }
    launch.places[i] = fit.place(launch.extent);
    if (!operand.stride_offset) continue;
    launch.call.set(*operand.stride_offset, launch.places[i].row_stride);
    for (std::size_t j = 0; j < i; ++j) {
      if (operands_[j].stride_offset == operand.stride_offset &&
          launch.places[j].row_stride != launch.places[i].row_stride)
        operation_.refuse(operands_[j].name + " and " + operand.name + " must have the same strides");
    }
  }

  if (!launch.objects[workspace]) return;
  const Tensor& scratch = launch.tensors[workspace];
  if (scratch.shape().size() != 1 || (scratch.elements() > 1 && scratch.strides()[0] != 1))
    operation_.refuse("workspace must be contiguous bytes along one axis");
  launch.call.set(operands_[workspace].offset, Workspace{scratch.data, static_cast<u64>(scratch.elements())});
  launch.places[workspace].bytes = scratch.elements();
}

// Tensors with gaps may be parts of one array, so of those only the starts are compared.
void Launcher::refuse_overlap(const Launch& launch) const {
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    if (!operands_[i].is_written || !launch.objects[i] || launch.tensors[i].elements() == 0) continue;
    const auto start = reinterpret_cast<std::intptr_t>(launch.tensors[i].data);
    for (std::size_t j = 0; j < operands_.size(); ++j) {
      if (j == i || !launch.objects[j] || launch.tensors[j].elements() == 0) continue;
      const std::intptr_t ahead = reinterpret_cast<std::intptr_t>(launch.tensors[j].data) - start;
      const bool is_in_place = operands_[i].may_be_output || operands_[j].may_be_output;
      if (ahead == 0 ? !is_in_place : ahead < launch.places[i].bytes && -ahead < launch.places[j].bytes)
        operation_.refuse(operands_[i].name + " is written, and must not overlap " + operands_[j].name);
    }
  }
}

void Launcher::launch(const nb::args& placed, const nb::kwargs& named) const {
  if (device_.device_type == 0)
    operation_.refuse("tensors cannot be passed to " + device_id_ + " from Python");
  Launch launch(operation_.interface().call);
  sort_arguments(launch, placed, named);
  open_tensors(launch);
  place_tensors(launch);
  refuse_overlap(launch);
  const nb::gil_scoped_release unlocked;
  operation_.launch(launch.call, launch.extent, launch.stream.value_or(nullptr));
}

}  // namespace kiln::python
