// An array in device memory, in one or more copies, each with guard bytes right before and after it.
#pragma once

#include <memory>

#include "jit/device/device.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

class GuardedArray {
 public:
  static constexpr std::byte nan_byte{0xFF};  // a NaN in F32, F16 and BF16
  // A small number in every format. It guards what may be updated, since NaN plus anything is the same NaN.
  static constexpr std::byte number_byte{0x3C};

  // `array` must outlive it.
  GuardedArray(Device& device, const Array& array, std::size_t copies = 1, std::byte guard = nan_byte);

  // The room that one copy takes.
  static std::size_t footprint(const Array& array);

  [[nodiscard]] std::byte* data(std::size_t copy = 0) const;
  // Stores the address of one copy in a Call.
  void point(Bytes& call, std::size_t copy = 0) const;

  // The rest concern the first copy alone.
  void reset() const;
  [[nodiscard]] Bytes read() const;
  // Throws bad_variant.
  void check_guards() const;
  // The same, if it no longer holds its pattern. Of a long array, only `window` bytes at each end are
  // compared.
  void check_unchanged(std::size_t window) const;

 private:
  Device* device_;
  const Array* array_;
  std::byte guard_;
  std::size_t room_;  // of a copy with its guards; the guard after an only copy runs to the end of a page
  std::unique_ptr<Memory> memory_;
};

}  // namespace kiln::detail
