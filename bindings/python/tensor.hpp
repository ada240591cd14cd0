// A look at a caller's tensor, with no copy: through DLPack, or for host memory the buffer protocol.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "kiln/error.hpp"

namespace kiln::python {

namespace nb = nanobind;
using DlDevice = nb::dlpack::device;
using DlType = nb::dlpack::dtype;

// Python sees it as a TypeError too.
struct WrongType : Error {
  explicit WrongType(const std::string& message) : Error(ErrorKind::invalid_input, message) {}
};

// DLPack's numbers for kinds of memory.
namespace memory {
inline constexpr std::int32_t host = 1;
inline constexpr std::int32_t cuda = 2;
inline constexpr std::int32_t cuda_host = 3;
inline constexpr std::int32_t rocm = 10;
inline constexpr std::int32_t rocm_host = 11;
inline constexpr std::int32_t cuda_managed = 13;
}  // namespace memory

std::string name_of(DlDevice device);
std::string name_of(DlType type);

class Tensor {
 public:
  static constexpr int max_rank = 8;

  Tensor() {}  // NOLINT(modernize-use-equals-default): that would let a launch spend its time on zeroing
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  ~Tensor();

  // The quick ways, which order no streams. Gives false if the object offers neither. A library that has a
  // current stream puts it into an empty `stream`.
  bool view(nb::handle object, std::optional<void*>& stream);
  // By __dlpack__, whose library makes `stream` wait for the tensor. Gives false if the object has none.
  bool import(nb::handle object, std::optional<void*>& stream);

  [[nodiscard]] std::span<const std::int64_t> shape() const { return {shape_.data(), rank_}; }
  [[nodiscard]] std::span<const std::int64_t> strides() const {
    return {strides_.data(), rank_};
  }  // elements
  [[nodiscard]] std::int64_t elements() const;

  std::byte* data = nullptr;
  DlDevice device;
  DlType type;
  bool read_only = false;

 private:
  void take(const nb::dlpack::dltensor& tensor);
  bool take_buffer(nb::handle object);
  void set_rank(int rank);

  std::size_t rank_ = 0;
  std::array<std::int64_t, max_rank> shape_;
  std::array<std::int64_t, max_rank> strides_;
  bool holds_buffer_ = false;
  Py_buffer buffer_;
  nb::object capsule_;
};

// A stream's handle, from a number or an object of PyTorch, CuPy or cuda.core.
void* stream_of(nb::handle stream);

}  // namespace kiln::python
