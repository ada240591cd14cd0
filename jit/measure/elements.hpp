// The C++ type that each DataType is stored as.
#pragma once

#include <cstdint>

#include "kiln/workload.hpp"

namespace kiln::detail {

struct StoredF16 {
  u16 bits;
};
struct StoredBf16 {
  u16 bits;
};

inline float value_of(StoredF16 stored) { return f16_to_float(stored.bits); }
inline float value_of(StoredBf16 stored) { return bf16_to_float(stored.bits); }
template <class Number>
Number value_of(Number stored) {
  return stored;
}

// Calls `use` with a zero of the type.
template <class Use>
auto with_element(DataType type, const Use& use) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ
  switch (type) {
    case DataType::f32:
      return use(float{});
    case DataType::f64:
      return use(double{});
    case DataType::f16:
      return use(StoredF16{});
    case DataType::bf16:
      return use(StoredBf16{});
    case DataType::i8:
      return use(std::int8_t{});
    case DataType::u8:
      return use(std::uint8_t{});
    case DataType::i16:
      return use(std::int16_t{});
    case DataType::u16:
      return use(std::uint16_t{});
    case DataType::i32:
      return use(std::int32_t{});
    case DataType::u32:
      return use(std::uint32_t{});
    case DataType::i64:
      return use(std::int64_t{});
    default:
      return use(std::uint64_t{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

}  // namespace kiln::detail
