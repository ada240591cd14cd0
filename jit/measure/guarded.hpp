// An array in device memory, in one or more copies, each with NaN bytes right before and after it.
#pragma once

#include <memory>

#include "jit/device/device.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

class GuardedArray {
 public:
  // `array` must outlive it.
  GuardedArray(Device& device, const Array& array, std::size_t copies = 1);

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
  std::size_t room_;  // of a copy with its guards; the guard after an only copy runs to the end of a page
  std::unique_ptr<Memory> memory_;
};

}  // namespace kiln::detail
