#include "bindings/python/tensor.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string_view>

namespace kiln::python {
namespace {

using Code = nb::dlpack::dtype_code;
using nb::dlpack::dltensor;

// The parts of DLPack 1's binary interface that nanobind does not declare.
struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1;
  static constexpr std::uint64_t copied = 2;

  Version version;
  void* owner;
  void* deleter;
  std::uint64_t flags;
  dltensor tensor;
};

struct Exchange {
  Version version;
  const Exchange* older;
  std::array<void*, 3> owning_calls;
  int (*view)(void* object, dltensor* tensor);  // may be null
  int (*current_stream)(std::int32_t kind, std::int32_t index, void** stream);
};

// The table of C functions that a tensor's class may offer, as PyTorch's does.
const Exchange* exchange_of(nb::handle type) {
  static const nb::handle name = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const nb::object capsule = nb::getattr(type, name, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* exchange =
      static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (exchange != nullptr && exchange->version.major != 1) exchange = exchange->older;
  return exchange != nullptr && exchange->view != nullptr ? exchange : nullptr;
}

// From a format of the module `struct`. No bits for one that DLPack has no name for.
DlType type_of(std::string_view format, Py_ssize_t bytes) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  const auto is_one_of = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format.front()) != std::string_view::npos;
  };
  const auto with = [&](Code code) {
    return DlType{static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(bytes * 8), 1};
  };
  if (is_one_of("fed")) return with(Code::Float);
  if (is_one_of("BHILQc")) return with(Code::UInt);
  if (is_one_of("bhilq")) return with(Code::Int);
  return is_one_of("?") ? with(Code::Bool) : DlType{};
}

nb::object helper(const char* name) {
  static const nb::handle module = nb::module_::import_("kiln._interop").release();
  return module.attr(name);
}

}  // namespace

std::string name_of(DlDevice device) {
  const std::string index = std::to_string(device.device_id);
  if (device.device_type == memory::cuda || device.device_type == memory::cuda_managed)
    return "cuda:" + index;
  if (device.device_type == memory::rocm) return "rocm:" + index;
  const bool is_host = device.device_type == memory::host || device.device_type == memory::cuda_host ||
                       device.device_type == memory::rocm_host;
  return is_host ? "cpu" : "a device of DLPack's type " + std::to_string(device.device_type);
}

std::string name_of(DlType type) {
  constexpr std::array names = {"int", "uint", "float", "handle", "bfloat", "complex"};
  if (type.code == static_cast<std::uint8_t>(Code::Bool)) return "bool";
  if (type.lanes != 1 || type.code >= names.size()) return "of another type or byte order";
  return names.at(type.code) + std::to_string(type.bits);
}

Tensor::~Tensor() {
  if (holds_buffer_) PyBuffer_Release(&buffer_);
}

std::int64_t Tensor::elements() const {
  return std::accumulate(shape().begin(), shape().end(), std::int64_t{1}, std::multiplies());
}

void Tensor::set_rank(int rank) {
  if (rank < 0 || rank > max_rank) throw Error(ErrorKind::invalid_input, "a tensor may have at most 8 axes");
  rank_ = static_cast<std::size_t>(rank);
}

void Tensor::take(const dltensor& tensor) {
  set_rank(tensor.ndim);
  data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  device = tensor.device;
  type = tensor.dtype;
  std::int64_t dense = 1;
  for (std::size_t axis = rank_; axis-- > 0; dense *= shape_[axis]) {
    shape_[axis] = tensor.shape[axis];
    strides_[axis] = tensor.strides != nullptr ? tensor.strides[axis] : dense;
  }
}

bool Tensor::take_buffer(nb::handle object) {
  holds_buffer_ = PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_RECORDS_RO) == 0;
  if (!holds_buffer_) {
    PyErr_Clear();
    return false;
  }
  set_rank(buffer_.ndim);
  data = static_cast<std::byte*>(buffer_.buf);
  device = {memory::host, 0};
  type = type_of(buffer_.format != nullptr ? buffer_.format : "B", buffer_.itemsize);
  read_only = buffer_.readonly != 0;
  const std::int64_t item = std::max<std::int64_t>(buffer_.itemsize, 1);
  std::int64_t dense = item;
  for (std::size_t axis = rank_; axis-- > 0; dense *= shape_[axis]) {
    shape_[axis] = buffer_.shape[axis];
    const std::int64_t bytes = buffer_.strides != nullptr ? buffer_.strides[axis] : dense;
    strides_[axis] = bytes % item == 0 ? bytes / item : 0;  // no operation accepts 0
  }
  return true;
}

bool Tensor::view(nb::handle object, std::optional<void*>& stream) {
  if (PyObject_CheckBuffer(object.ptr()) != 0 && take_buffer(object)) return true;
  const Exchange* exchange = exchange_of(object.type());
  if (exchange == nullptr) return false;
  dltensor tensor;
  if (exchange->view(object.ptr(), &tensor) != 0) throw nb::python_error();
  take(tensor);
  const bool has_streams = device.device_type == memory::cuda || device.device_type == memory::rocm;
  if (has_streams && !stream &&
      exchange->current_stream(device.device_type, device.device_id, &stream.emplace()) != 0)
    throw nb::python_error();
  return true;
}

bool Tensor::import(nb::handle object, std::optional<void*>& stream) {
  if (!nb::hasattr(object, "__dlpack__")) return false;
  const nb::object pair =
      helper("export")(object, stream ? nb::cast(reinterpret_cast<std::uintptr_t>(*stream)) : nb::none());
  capsule_ = pair[0];
  if (const nb::object used = pair[1]; !used.is_none()) stream = stream_of(used);

  // A capsule that is not renamed frees its tensor when it goes.
  if (PyCapsule_IsValid(capsule_.ptr(), "dltensor") != 0) {
    take(*static_cast<const dltensor*>(PyCapsule_GetPointer(capsule_.ptr(), "dltensor")));
    return true;
  }
  if (PyCapsule_IsValid(capsule_.ptr(), "dltensor_versioned") == 0) return false;
  const auto* versioned =
      static_cast<const VersionedTensor*>(PyCapsule_GetPointer(capsule_.ptr(), "dltensor_versioned"));
  if (versioned->version.major != 1) return false;
  take(versioned->tensor);
  read_only = (versioned->flags & (VersionedTensor::read_only | VersionedTensor::copied)) != 0;
  return true;
}

void* stream_of(nb::handle stream) {
  const nb::object number =
      PyLong_CheckExact(stream.ptr()) ? nb::borrow(stream) : helper("stream_handle")(stream);
  std::uintptr_t handle = 0;
  if (!nb::try_cast(number, handle))
    throw Error(ErrorKind::invalid_input, "a stream's handle must be an address");
  return reinterpret_cast<void*>(handle);
}

}  // namespace kiln::python
