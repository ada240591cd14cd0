#include "jit/operations/test_data.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "kiln/pack.hpp"

namespace kiln::detail {
namespace {

constexpr std::int64_t distinct_weights = 2'000'000;

std::int64_t period_of(std::int64_t n, std::int64_t k) {
  std::int64_t period = 5 * rows16::rows;
  for (const std::int64_t prime : {7, 13, 31, 61, 127}) {
    if (prime * rows16::rows * k <= distinct_weights) period = prime * rows16::rows;
  }
  return std::min(n, period);
}

void fill_randomly(std::span<std::byte> bytes, Random& random) {
  for (std::size_t i = 0; i < bytes.size(); i += 8) {
    const std::uint64_t bits = random.bits();
    std::memcpy(&bytes[i], &bits, std::min<std::size_t>(8, bytes.size() - i));
  }
}

// The root mean square of the first blocks' weights when d is 1. Changes those blocks' scales.
float unit_size(const Format& format, std::span<std::byte> row, float dmin, double* mean = nullptr) {
  const auto step = static_cast<std::size_t>(format.block_bytes);
  std::vector<float> weights(static_cast<std::size_t>(format.block_weights));
  double sum = 0;
  double squares = 0;
  double count = 0;
  for (std::size_t offset = 0; offset < std::min(row.size(), 16 * step); offset += step) {
    format.set_scales(&row[offset], 1, dmin);
    format.decode(&row[offset], weights.data());
    for (const double weight : weights) {
      sum += weight;
      squares += weight * weight;
    }
    count += format.block_weights;
  }
  if (mean != nullptr) *mean = sum / count;
  return static_cast<float>(std::max(std::sqrt(squares / count), 1.0));
}

// The dmin that, with d = 1, centres random blocks on zero, as real weights are.
float centring_dmin(const Format& format, Random& random) {
  Bytes blocks(16 * static_cast<std::size_t>(format.block_bytes));
  fill_randomly(blocks, random);
  double without = 0;
  double with = 0;
  unit_size(format, blocks, 0, &without);
  unit_size(format, blocks, 1, &with);
  return with == without ? 0 : static_cast<float>(without / (without - with));
}

// One row in 16 has every byte the same, which puts codes and group scales at their limits with one sign.
void fill_block_row(const Format& format, std::span<std::byte> row, std::int64_t index, bool with_extremes,
                    float dmin, Random& random) {
  constexpr std::array<std::byte, 4> limits = {std::byte{0xFF}, std::byte{0x80}, std::byte{0x7F},
                                               std::byte{0x00}};
  const bool extreme = with_extremes && index % 16 == 5;
  if (extreme) {
    std::ranges::fill(row, limits.at(static_cast<std::size_t>(index / 16 % 4)));
    dmin = 0;
  } else {
    fill_randomly(row, random);
  }
  const float size = TestWeights::typical / unit_size(format, row, dmin);
  for (std::size_t offset = 0; offset < row.size(); offset += static_cast<std::size_t>(format.block_bytes)) {
    const float d = size * random.uniform(0.5F, 1.5F) * (!extreme && random.below(4) == 0 ? -1.0F : 1.0F);
    format.set_scales(&row[offset], d, d * dmin * random.uniform(0.8F, 1.2F));
  }
}

float extreme_value(std::int64_t kind, std::int64_t position, float level, Random& random) {
  switch (kind % 5) {
    case 0:
      return level;
    case 1:
      return position == 13 ? 1e5F : random.bell();
    case 2:
      return 0;
    case 3:
      return -level;
    default:
      return position % 2 == 0 ? level : -level;
  }
}

std::size_t matrix_bytes(Element element, std::int64_t rows, std::int64_t width, std::int64_t stride) {
  if (rows == 0 || width == 0) return 0;
  return static_cast<std::size_t>(((rows - 1) * stride + width) * bytes_of(element));
}

}  // namespace

TestWeights::TestWeights(const Format& format, std::int64_t n, std::int64_t k, Random& random)
    : format_(format),
      n_(n),
      k_(k),
      period_(period_of(n, k)),
      row_bytes_(packed_bytes(format, Layout::gguf, 1, k)),
      rows_(row_bytes_ * static_cast<std::size_t>(period_)) {
  if (format.element) {
    for (std::int64_t i = 0; i < period_ * k; ++i)
      store_element(*format.element, rows_.data(), i, typical * random.bell());
    return;
  }
  const float dmin = centring_dmin(format, random);
  for (std::int64_t index = 0; index < period_; ++index) {
    fill_block_row(format, {&rows_[static_cast<std::size_t>(index) * row_bytes_], row_bytes_}, index,
                   period_ >= 8, dmin, random);
  }
}

std::vector<float> TestWeights::row(std::int64_t index) const {
  std::vector<float> weights(static_cast<std::size_t>(k_));
  const std::byte* block = &rows_[static_cast<std::size_t>(index % period_) * row_bytes_];
  for (std::size_t i = 0; i < weights.size(); i += static_cast<std::size_t>(format_.block_weights)) {
    format_.decode(block, &weights[i]);
    block += format_.block_bytes;
  }
  return weights;
}

Array TestWeights::array(std::string name, std::size_t pointer_offset, Layout layout) const {
  Bytes pattern(packed_bytes(format_, layout, period_, k_));
  pack(format_, layout, period_, k_, rows_.data(), pattern.data());
  // In a batch, n counts the rows of all the matrices, and may pass what one may have.
  const std::size_t bytes = layout == Layout::gguf ? row_bytes_ * static_cast<std::size_t>(n_)
                                                   : packed_bytes(format_, layout, n_, k_);
  return {std::move(name), pointer_offset, bytes, std::move(pattern)};
}

TestMatrix::TestMatrix(Element element, std::int64_t rows, std::int64_t width, Values values, float scale,
                       Random& random)
    : element_(element), rows_(rows), width_(width) {
  values_.reserve(static_cast<std::size_t>(rows * width));
  for (std::int64_t row = 0; row < rows; ++row) {
    float level = 0;
    for (std::int64_t i = 0; i < width; ++i) {
      if (i % 32 == 0) level = random.uniform(2500, 5000);
      const float value = values == Values::extreme ? extreme_value(row + i / 32, i % 32, level, random)
                                                    : random.bell() * (random.below(1024) == 0 ? 6.0F : 1.0F);
      float stored = 0;
      store_element(element, &stored, 0, value * scale);
      values_.push_back(load_element(element, &stored, 0));
    }
  }
}

std::span<const float> TestMatrix::row(std::int64_t index) const {
  return {values_.data() + index * width_, static_cast<std::size_t>(width_)};
}

Array TestMatrix::array(std::string name, std::size_t pointer_offset, std::int64_t stride,
                        bool skewed) const {
  Array array = output_matrix(std::move(name), pointer_offset, element_, rows_, width_, stride, skewed).array;
  array.pattern.assign(array.bytes, std::byte{0xFF});
  for (std::int64_t index = 0; index < rows_; ++index) {
    std::int64_t position = index * stride;
    for (const float value : row(index)) store_element(element_, array.pattern.data(), position++, value);
  }
  return array;
}

Output output_matrix(std::string name, std::size_t pointer_offset, Element element, std::int64_t rows,
                     std::int64_t width, std::int64_t stride, bool skewed) {
  const auto misalignment = static_cast<std::size_t>(skewed ? bytes_of(element) : 0);
  return {{std::move(name), pointer_offset, matrix_bytes(element, rows, width, stride), {}, misalignment},
          element,
          width,
          stride,
          {}};
}

std::vector<std::int64_t> sample_indices(std::int64_t size, std::size_t count, Random& random) {
  std::vector<std::int64_t> all;
  if (std::cmp_less_equal(size, count)) {
    for (std::int64_t index = 0; index < size; ++index) all.push_back(index);
    return all;
  }
  std::set<std::int64_t> chosen = {0, size - 1};
  for (std::int64_t tile = 8; tile < size && chosen.size() + 3 <= count * 3 / 4; tile *= 2) {
    chosen.insert({tile - 1, tile, (size - 1) / tile * tile});
  }
  while (chosen.size() < count) chosen.insert(random.below(size));
  return {chosen.begin(), chosen.end()};
}

}  // namespace kiln::detail
