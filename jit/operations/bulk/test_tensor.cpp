#include "jit/operations/bulk/test_tensor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/operations/dot_reference.hpp"

namespace kiln::detail {

TestTensor::TestTensor(Element element, std::int64_t count, const std::function<float(std::int64_t)>& value,
                       std::int64_t period)
    : element_(element), count_(count) {
  values_.reserve(static_cast<std::size_t>(std::min(count, period)));
  for (std::int64_t i = 0; i < std::min(count, period); ++i) {
    const float given = value(i);
    values_.push_back(element == Element::f16 ? f16_to_float(float_to_f16(given)) : given);
  }
}

Array TestTensor::array(std::string name, std::size_t pointer_offset, bool skewed) const {
  const auto size = static_cast<std::size_t>(bytes_of(element_));
  Bytes pattern(values_.size() * size);
  for (std::int64_t i = 0; const float value : values_) store_element(element_, pattern.data(), i++, value);
  return {std::move(name), pointer_offset, static_cast<std::size_t>(count_) * size, std::move(pattern),
          skewed ? size : 0};
}

Output output_tensor(std::size_t pointer_offset, Element element, Holds holds, std::int64_t count,
                     bool skewed) {
  const auto size = static_cast<std::size_t>(holds == Holds::indices ? 8 : bytes_of(element));
  const std::int64_t width = std::max<std::int64_t>(count, 1);
  return {.array = {"y", pointer_offset, static_cast<std::size_t>(count) * size, {}, skewed ? size : 0},
          .element = element,
          .width = width,
          .stride = width,
          .slack = 4,  // one output that rounds as badly as it can is at 3
          .holds = holds};
}

Expected expected_of(std::int64_t index, double value, double sigma, Element element) {
  const double overflow = element == Element::f16 ? 65520 : 0x1p128;
  if (std::isnan(value)) return {index, value};
  if (std::abs(value) >= overflow) return {index, value * HUGE_VAL};
  Estimate estimate{value};
  estimate.variance.fill(sigma * sigma);
  return estimate.stored(index, element);
}

std::int64_t smaller_extent(std::int64_t m, std::int64_t row_elements) {
  const std::int64_t affordable = (std::int64_t{1} << 17) / std::max<std::int64_t>(row_elements, 1);
  return std::clamp<std::int64_t>(m - 1, 1, std::clamp<std::int64_t>(affordable, 2, 67));
}

}  // namespace kiln::detail
