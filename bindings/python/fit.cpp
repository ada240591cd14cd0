#include "bindings/python/fit.hpp"

#include <algorithm>
#include <vector>

#include "kernel_templates/common/kv_cache.hpp"

namespace kiln::python {
namespace {

using bindings::Operand;
using bindings::Scalar;
using Code = nb::dlpack::dtype_code;

constexpr DlType dl_type(Code code, std::uint8_t bits) { return {static_cast<std::uint8_t>(code), bits, 1}; }

// In Scalar's order.
constexpr std::array scalar_types = {dl_type(Code::Float, 32),  dl_type(Code::Float, 16),
                                     dl_type(Code::Bfloat, 16), dl_type(Code::Int, 32),
                                     dl_type(Code::Int, 64),    dl_type(Code::UInt, 8)};

bool suits(DlType type, Scalar scalar) {
  return type == scalar_types.at(static_cast<std::size_t>(scalar)) ||
         (scalar == Scalar::bf16 && type == dl_type(Code::UInt, 16)) ||  // NumPy has no bfloat16
         (scalar == Scalar::byte && type == dl_type(Code::Int, 8));
}

bool reaches(DlDevice device, DlDevice tensor) {
  const std::int32_t kind = tensor.device_type;
  if (device.device_type == memory::host)
    return kind == memory::host || kind == memory::cuda_host || kind == memory::rocm_host ||
           kind == memory::cuda_managed;
  return (kind == device.device_type && tensor.device_id == device.device_id) ||
         (kind == memory::cuda_managed && device.device_type == memory::cuda);
}

// Those whose size is not 1.
struct Axes {
  void add(std::int64_t size, std::int64_t stride = 0) {
    if (size == 1) return;
    sizes.at(count) = size;
    strides.at(count++) = stride;
    elements *= size;
  }

  [[nodiscard]] bool has_sizes_of(const Axes& other) const {
    return count == other.count && std::equal(sizes.begin(), sizes.begin() + count, other.sizes.begin());
  }

  // Whether one stride, that of the innermost, steps through all of them.
  [[nodiscard]] bool is_even() const {
    for (std::size_t i = 1; i < count; ++i) {
      if (strides[i - 1] != strides[i] * sizes[i]) return false;
    }
    return true;
  }

  [[nodiscard]] std::int64_t stride_or(std::int64_t none) const {
    return count != 0 ? strides[count - 1] : none;
  }

  std::size_t count = 0;
  std::int64_t elements = 1;
  std::array<std::int64_t, Tensor::max_rank> sizes;
  std::array<std::int64_t, Tensor::max_rank> strides;
};

Axes axes_of(const std::vector<std::int64_t>& sizes, std::int64_t extent) {
  Axes axes;
  for (const std::int64_t size : sizes) axes.add(size == Operand::extent ? extent : size);
  return axes;
}

std::string tuple_of(const std::vector<std::string>& items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return "(" + text + (items.size() == 1 ? ",)" : ")");
}

std::string tuple_of(std::span<const std::int64_t> numbers) {
  std::vector<std::string> items;
  for (const std::int64_t number : numbers) items.push_back(std::to_string(number));
  return tuple_of(items);
}

[[noreturn]] void refuse_shape(const Fit& fit, std::optional<std::int64_t> extent) {
  const std::string& name = fit.operation.interface().extent_name;
  std::vector<std::string> wanted;
  for (const auto* sizes : {&fit.operand.rows, &fit.operand.row}) {
    for (const std::int64_t size : *sizes) {
      if (size == Operand::extent) {
        wanted.push_back(extent ? name + "=" + std::to_string(*extent) : name);
      } else if (size != 1 || fit.operand.block_scalars != 0) {
        wanted.push_back(size == Operand::any ? "any" : std::to_string(size));
      }
    }
  }
  if (wanted.empty()) wanted.emplace_back("1");
  fit.operation.refuse(fit.operand.name + " must have shape " + tuple_of(wanted) + ", but has " +
                       tuple_of(fit.tensor.shape()));
}

[[noreturn]] void refuse_strides(const Fit& fit, const char* rule) {
  fit.operation.refuse(fit.operand.name + " has strides of " + tuple_of(fit.tensor.strides()) +
                       " elements for shape " + tuple_of(fit.tensor.shape()) + ", but " + rule +
                       "; pass a contiguous copy");
}

}  // namespace

void Fit::check_kind(DlDevice device) const {
  if (!reaches(device, tensor.device)) {
    operation.refuse(operand.name + " is on " + name_of(tensor.device) +
                     ", but the operation was prepared for the device " + name_of(device));
  }
  if (!suits(tensor.type, operand.scalar)) {
    throw WrongType(operation.name() + ": " + operand.name + " must have dtype " +
                    name_of(scalar_types.at(static_cast<std::size_t>(operand.scalar))) + ", but is " +
                    name_of(tensor.type));
  }
  if (operand.is_written && tensor.read_only)
    operation.refuse(operand.name + " is written, but is read-only");
  if ((reinterpret_cast<std::uintptr_t>(tensor.data) & (tensor.type.bits / 8U - 1)) != 0 &&
      tensor.elements() != 0)
    operation.refuse(operand.name + " is not aligned to the size of its elements");
}

std::optional<std::int64_t> Fit::extent() const {
  if (std::ranges::count(operand.rows, Operand::extent) + std::ranges::count(operand.row, Operand::extent) ==
      0)
    return std::nullopt;
  const std::int64_t step = axes_of(operand.rows, 1).elements * axes_of(operand.row, 1).elements;
  if (step == 0) return std::nullopt;
  if (tensor.elements() % step != 0) refuse_shape(*this, std::nullopt);
  return tensor.elements() / step;
}

Placement Fit::place(std::int64_t extent) const {
  const Axes rows = axes_of(operand.rows, extent);
  const Axes row = axes_of(operand.row, extent);
  if (rows.elements == 0 || row.elements == 0) {
    if (tensor.elements() != 0) refuse_shape(*this, extent);
    return {};
  }

  const auto shape = tensor.shape();
  std::size_t split = shape.size();
  for (std::int64_t width = 1; split > 0 && width < row.elements;) width *= shape[--split];
  Axes outer;
  Axes inner;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (axis < split ? outer : inner).add(shape[axis], tensor.strides()[axis]);
  const bool row_fits = inner.elements == row.elements && (inner.count <= 1 || inner.has_sizes_of(row));
  const bool rows_fit =
      rows.elements == Operand::any ||
      (outer.elements == rows.elements && (outer.count <= 1 || rows.count <= 1 || outer.has_sizes_of(rows)));
  if (!row_fits || !rows_fit) refuse_shape(*this, extent);

  if (!inner.is_even() || inner.stride_or(1) != 1)
    refuse_strides(*this, operand.stride_offset ? "each row must be contiguous" : "it must be contiguous");
  const std::int64_t stride = outer.stride_or(row.elements);
  if (!outer.is_even() || stride < row.elements)
    refuse_strides(*this, "its rows must follow each other at one distance");
  if (stride != row.elements) return {.row_stride = stride};
  return {.bytes = outer.elements * row.elements * (tensor.type.bits / 8)};
}

Placement Fit::place_cache(std::int64_t least_pages, bindings::AnyCall& call) const {
  const auto shape = tensor.shape();
  if (shape.size() != 4 || !std::ranges::equal(shape.subspan(1), operand.row))
    refuse_shape(*this, std::nullopt);
  if (shape[0] < least_pages) {
    operation.refuse(operand.name + " has shape " + tuple_of(shape) + ", but its first axis needs " +
                     std::to_string(least_pages) + " entries");
  }
  if (tensor.strides()[3] != 1) refuse_strides(*this, "each head must be contiguous");
  const auto values = [&](std::size_t axis) {
    const std::int64_t stride = shape[axis] > 1 ? tensor.strides()[axis] : shape[3];
    if (stride < shape[3] || stride % operand.block_scalars != 0)
      refuse_strides(*this, "heads must be whole blocks apart");
    return stride / operand.block_scalars * operand.block_values;
  };
  call.set(*operand.stride_offset, KvStrides{values(0), values(1), values(2)});
  return {};
}

}  // namespace kiln::python
