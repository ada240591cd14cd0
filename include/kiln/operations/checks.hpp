// The refusals that operations share: of shapes when they are prepared, and of arguments before a launch.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "kernel_templates/common/call.hpp"
#include "kernel_templates/common/element.hpp"
#include "kiln/error.hpp"
#include "kiln/plan.hpp"

namespace kiln::detail {

struct Checks {
  static constexpr std::int64_t max_size = std::int64_t{1} << 24;
  static constexpr std::int64_t max_elements = std::int64_t{1} << 40;  // of one tensor

  std::string_view operation;

  [[noreturn]] void refuse(const std::string& why) const {
    throw Error(ErrorKind::invalid_input, std::string(operation) + ": " + why);
  }

  // The checks before a launch build their messages here, which leaves them small enough to inline.
  [[noreturn, gnu::cold, gnu::noinline]] void refuse(const char* what, const char* fault,
                                                     const char* more = "") const {
    refuse(std::string(what) + fault + more);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_alignment(const char* what, std::int64_t bytes) const {
    refuse(std::string(what) + " must be aligned to " + std::to_string(bytes) + " bytes");
  }

  void size(const char* what, std::int64_t size, std::int64_t smallest = 1,
            std::int64_t largest = max_size) const {
    if (size >= smallest && size <= largest) return;
    refuse(std::string(what) + "=" + std::to_string(size) + " must lie between " + std::to_string(smallest) +
           " and " + std::to_string(largest));
  }

  void range(const char* what, Range extent) const {
    size(what, extent.min, 0);
    size(what, extent.max, extent.min);
  }

  void rows(Range m) const { range("m", m); }

  // An empty axis counts as 1, since offsets along the others are still computed.
  void elements(const char* tensor, std::initializer_list<std::int64_t> sizes) const {
    double count = 1;
    for (const std::int64_t each : sizes) count *= static_cast<double>(most<std::int64_t>(each, 1));
    if (count > static_cast<double>(max_elements))
      refuse(std::string(tensor) + " is too large: its sizes multiply to more than 2^40 elements");
  }

  void multiple_of(const char* what, std::int64_t size, const char* step_name, std::int64_t step) const {
    if (size % step == 0) return;
    refuse(std::string(what) + "=" + std::to_string(size) + " is no multiple of " + step_name + "=" +
           std::to_string(step));
  }

  void whole_blocks(std::int64_t k, std::string_view quant, int block_weights) const {
    if (k % block_weights == 0) return;
    refuse("k=" + std::to_string(k) + " is no multiple of " + std::to_string(block_weights) +
           ", the block size of " + std::string(quant));
  }

  template <class Problem>
  void product(const Problem& problem, std::string_view quant, int block_weights) const {
    rows(problem.m);
    size("n", problem.n);
    size("k", problem.k);
    whole_blocks(problem.k, quant, block_weights);
  }

  void aligned(const char* what, const void* address, std::int64_t alignment) const {
    if ((reinterpret_cast<std::uintptr_t>(address) & static_cast<std::uintptr_t>(alignment - 1)) != 0)
      refuse_alignment(what, alignment);
  }

  void pointer(const char* what, const void* address, std::int64_t alignment) const {
    if (address == nullptr) refuse(what, " is null");
    aligned(what, address, alignment);
  }

  void weights(const char* what, const void* data, DeviceKind kind) const {
    pointer(what, data, kind == DeviceKind::gpu ? 16 : 1);
  }

  void stride(const char* what, std::int64_t stride, const char* width_name, std::int64_t width) const {
    if (stride != 0 && stride < width) refuse(what, "_stride is less than ", width_name);
  }

  void matrix(const char* what, const void* data, Element element, std::int64_t row_stride,
              const char* width_name, std::int64_t width) const {
    pointer(what, data, bytes_of(element));
    stride(what, row_stride, width_name, width);
  }

  void bias(const char* what, const float* data, bool is_expected) const {
    if (is_expected) pointer(what, data, 4);
    if (!is_expected && data != nullptr)
      refuse(what, " was passed, but the problem was prepared without one");
  }

  void eps(float eps) const {
    if (eps >= 0 && eps <= 1e30F) return;
    refuse("eps must lie between 0 and 1e30");
  }
};

}  // namespace kiln::detail
