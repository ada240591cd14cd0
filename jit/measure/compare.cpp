#include "jit/measure/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "kiln/error.hpp"
#include "kiln/request.hpp"

namespace kiln::detail {
namespace {

constexpr double worst_sigmas = 7;

std::int64_t element_bytes(const Output& output) {
  return output.holds == Holds::indices ? 8 : bytes_of(output.element);
}

double value_at(const Output& output, const std::byte* data, std::int64_t index) {
  if (output.holds != Holds::indices) return load_element(output.element, data, index);
  std::int64_t integer = 0;
  std::memcpy(&integer, data + 8 * index, sizeof integer);
  return static_cast<double>(integer);
}

// An output with no pattern starts with all bits set, which is a NaN that no arithmetic makes.
bool is_written(const Output& output, const std::byte* data, std::int64_t index) {
  if (output.holds == Holds::finite_floats) return std::isfinite(load_element(output.element, data, index));
  const std::int64_t size = element_bytes(output);
  return !output.array.pattern.empty() || std::any_of(data + index * size, data + (index + 1) * size,
                                                      [](std::byte b) { return b != std::byte{0xFF}; });
}

void check_coverage(const Output& output, std::span<const std::byte> before,
                    std::span<const std::byte> after) {
  const std::int64_t size = element_bytes(output);
  const std::int64_t count = std::ssize(after) / size;
  for (std::int64_t row = 0; row < count; row += output.stride) {
    const std::int64_t gap = std::min(count, row + output.width);
    for (std::int64_t i = row; i < gap; ++i) {
      if (is_written(output, after.data(), i)) continue;
      throw Error(ErrorKind::bad_variant,
                  fmt::format("{}[{}] was not written, or is not finite", output.array.name, i));
    }
    const auto gap_bytes = static_cast<std::size_t>((std::min(count, row + output.stride) - gap) * size);
    if (std::memcmp(before.data() + gap * size, after.data() + gap * size, gap_bytes) != 0) {
      throw Error(ErrorKind::bad_variant, fmt::format("it wrote between the rows of {}", output.array.name));
    }
  }
}

void check_other_blocks(const Output& output, const Format& format, std::span<const std::byte> before,
                        std::span<const std::byte> after) {
  Bytes restored(after.begin(), after.end());
  for (const Expected& expected : output.expected) {
    const std::int64_t offset = expected.index / format.block_weights * format.block_bytes;
    std::copy_n(before.begin() + offset, format.block_bytes, restored.begin() + offset);
  }
  const auto changed = std::ranges::mismatch(restored, before).in1;
  if (changed == restored.end()) return;
  throw Error(ErrorKind::bad_variant, fmt::format("it changed byte {} of {}, which is not its to write",
                                                  changed - restored.begin(), output.array.name));
}

// The values at the expected indices, once it is clear that nothing else is amiss.
std::vector<double> values_found(const Output& output, std::span<const std::byte> before,
                                 std::span<const std::byte> after) {
  std::vector<double> values;
  values.reserve(output.expected.size());
  if (output.scattered_type < 0) {
    check_coverage(output, before, after);
    for (const Expected& expected : output.expected)
      values.push_back(value_at(output, after.data(), expected.index));
    return values;
  }
  const Format* format = format_of_gguf_type(output.scattered_type);
  if (format == nullptr) {
    throw Error(ErrorKind::invalid_input, fmt::format("the output {} has the unknown GGUF type {}",
                                                      output.array.name, output.scattered_type));
  }
  check_other_blocks(output, *format, before, after);
  std::vector<float> block(static_cast<std::size_t>(format->block_weights));
  for (const Expected& expected : output.expected) {
    format->decode(after.data() + expected.index / format->block_weights * format->block_bytes, block.data());
    values.push_back(block[static_cast<std::size_t>(expected.index % format->block_weights)]);
  }
  return values;
}

}  // namespace

double compare(const Output& output, std::span<const std::byte> before, std::span<const std::byte> after,
               Precision precision) {
  const std::vector<double> values = values_found(output, before, after);
  const double* next = values.data();
  double errors = 0;
  double variances = 0;
  double squares = 0;
  for (const Expected& expected : output.expected) {
    const double found = *next++;
    const bool both_nan = std::isnan(found) && std::isnan(expected.value);
    if (both_nan || (std::isinf(found) && found == expected.value)) continue;
    const double error = found - expected.value;
    const double sigma = expected.sigma.at(static_cast<std::size_t>(precision));
    if (!(std::abs(error) <= worst_sigmas * sigma)) {
      throw Error(ErrorKind::bad_variant,
                  fmt::format("{}[{}] is {:.7g}, but the reference is {:.7g} +- {:.2g}", output.array.name,
                              expected.index, found, expected.value, worst_sigmas * sigma));
    }
    errors += error * error;
    variances += sigma * sigma;
    squares += expected.value * expected.value;
  }
  const double scale = squares > 0 ? squares : 1;
  if (errors > output.slack * variances) {
    throw Error(ErrorKind::bad_variant,
                fmt::format("{} has an NMSE of {:.2g}, over the bound of {:.2g}", output.array.name,
                            errors / scale, output.slack * variances / scale));
  }
  return errors / scale;
}

}  // namespace kiln::detail
