// Compares every element of an output with the caller's answer.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "jit/measure/compare.hpp"
#include "jit/measure/elements.hpp"
#include "kiln/error.hpp"

namespace kiln::detail {
namespace {

double usual_share(DataType type) {
  if (type == DataType::f64) return 1e-8;
  if (type == DataType::f32) return 1e-4;
  if (type == DataType::f16) return 1e-2;
  return type == DataType::bf16 ? 5e-2 : 0;
}

[[noreturn]] void reject(const Output& output, const std::string& what, const std::string& wanted) {
  throw Error(ErrorKind::bad_variant, fmt::format("{}{} the reference{}{}", output.array.name, what,
                                                  output.answer->values.empty() ? " variant" : "", wanted));
}

template <class Stored>
double compare_as(const Output& output, const std::byte* wanted, const std::byte* after, std::size_t count) {
  const auto at = [](const std::byte* data, std::size_t index) {
    Stored stored;
    std::memcpy(&stored, data + index * sizeof stored, sizeof stored);
    return value_of(stored);
  };
  double squares = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (const auto value = static_cast<double>(at(wanted, i)); std::isfinite(value)) squares += value * value;
  }
  const double share = usual_share(output.answer->type);
  const Tolerance tolerance =
      output.answer->tolerance.value_or(Tolerance{share * std::sqrt(squares / count), share});
  double errors = 0;
  double total = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto found = at(after, i);
    const auto value = at(wanted, i);
    if (found == value || (std::isnan(found) && std::isnan(value))) continue;
    const auto error = static_cast<double>(std::abs(static_cast<long double>(found) - value));
    const double allowed = tolerance.absolute + tolerance.relative * std::abs(static_cast<double>(value));
    if (!std::isfinite(error) || error > allowed) {
      reject(output, fmt::format("[{}] is {}, but", i, +found),
             fmt::format(" has {} +- {:.2g}", +value, allowed));
    }
    errors += error * error;
    total += error;
  }
  if (total > tolerance.total)
    reject(output, " differs from", fmt::format(" by {:.3g} in all, over {:.3g}", total, tolerance.total));
  return errors / (squares > 0 ? squares : 1);
}

}  // namespace

double compare_whole(const Output& output, std::span<const std::byte> wanted,
                     std::span<const std::byte> after) {
  if (wanted.size() != after.size()) {
    throw Error(ErrorKind::invalid_input, fmt::format("{} has {} bytes, and its answer {}", output.array.name,
                                                      after.size(), wanted.size()));
  }
  if (after.empty() || std::memcmp(wanted.data(), after.data(), after.size()) == 0) return 0;
  return with_element(output.answer->type, [&]<class Stored>(Stored /*any*/) {
    return compare_as<Stored>(output, wanted.data(), after.data(), after.size() / sizeof(Stored));
  });
}

}  // namespace kiln::detail
