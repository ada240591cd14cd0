// Test data and cases for the memory-bound operations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "jit/support/random.hpp"
#include "kiln/workload.hpp"

namespace kiln::detail {

// A dense array whose values repeat, so that one of any size is quick to make. They are held as the floats
// that its element type can store.
class TestTensor {
 public:
  // A prime, so that no axis hides behind it.
  static constexpr std::int64_t long_period = 2'097'143;

  TestTensor(Element element, std::int64_t count, const std::function<float(std::int64_t)>& value,
             std::int64_t period = long_period);

  [[nodiscard]] float at(std::int64_t index) const {
    return values_[static_cast<std::size_t>(index) % values_.size()];
  }
  // A `skewed` array starts one element past an aligned address.
  [[nodiscard]] Array array(std::string name, std::size_t pointer_offset, bool skewed) const;

 private:
  Element element_;
  std::int64_t count_;
  std::vector<float> values_;
};

// A dense output with nothing expected of it yet.
Output output_tensor(std::size_t pointer_offset, Element element, Holds holds, std::int64_t count,
                     bool skewed);

// A value that arithmetic in F32 may miss by about `sigma`, as it is once rounded to `element`.
Expected expected_of(std::int64_t index, double value, double sigma, Element element);

// The largest relative error of one rounding to F32.
inline constexpr double f32_rounding = 0x1p-24;

// The extent of a case that is not timed: enough for a few groups of rows, and ragged.
std::int64_t smaller_extent(std::int64_t m, std::int64_t row_elements);

template <class Call>
Case case_of(const std::string& name, const Call& call) {
  return {name + ", m=" + std::to_string(call.args.m), call.args.m, bytes_of_object(call), {}, {}};
}

}  // namespace kiln::detail
