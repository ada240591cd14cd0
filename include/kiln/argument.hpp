// A kernel's argument, with the caller's own data.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/workload.hpp"

namespace kiln {

enum class Use {
  scalar,   // passed by value; several elements make a vector type or a struct
  in,       // a variant that changes it fails
  out,      // starts as its data, or else with all bits set, which is NaN
  in_out,   // restored before every launch
  scratch,  // the same, but never compared
  local,    // OpenCL's __local memory, of which only the size counts
};

struct Argument {
  std::string name;
  Use use = Use::in;
  DataType type = DataType::f32;
  Bytes data = {};        // all of its elements, or one that is repeated
  std::size_t count = 0;  // of elements; 0 for as many as `data` or `expected` holds
  Bytes expected = {};    // all of its elements after one launch
  std::optional<Tolerance> tolerance = {};
};

constexpr std::size_t bytes_of(DataType type) {
  if (type == DataType::i8 || type == DataType::u8) return 1;
  if (type == DataType::f32 || type == DataType::i32 || type == DataType::u32) return 4;
  return type == DataType::f64 || type == DataType::i64 || type == DataType::u64 ? 8 : 2;
}

template <class T>
constexpr DataType data_type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8,
                "an argument's elements are integers, floats or doubles; else fill in an Argument yourself");
  using enum DataType;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? f32 : f64;
  if (std::is_signed_v<T>) return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
}

template <class T>
Bytes bytes_of_array(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

namespace arg {

template <class T>
Argument scalar(std::string name, T value) {
  return {std::move(name), Use::scalar, data_type_of<T>(), bytes_of_object(value)};
}

template <class T>
Argument in(std::string name, const std::vector<T>& data) {
  return {std::move(name), Use::in, data_type_of<T>(), bytes_of_array(data)};
}

template <class T>
Argument out(std::string name, const std::vector<T>& expected, std::optional<Tolerance> tolerance = {}) {
  return {std::move(name), Use::out, data_type_of<T>(), {}, 0, bytes_of_array(expected), tolerance};
}

// So that {42} is one expected value, and no count.
template <class T>
Argument out(std::string name, std::initializer_list<T> expected, std::optional<Tolerance> tolerance = {}) {
  return out(std::move(name), std::vector<T>(expected), tolerance);
}

// With no reference.
template <class T>
Argument out(std::string name, std::size_t count, std::optional<Tolerance> tolerance = {}) {
  return {std::move(name), Use::out, data_type_of<T>(), {}, count, {}, tolerance};
}

template <class T>
Argument in_out(std::string name, const std::vector<T>& data, const std::vector<T>& expected = {},
                std::optional<Tolerance> tolerance = {}) {
  return {std::move(name),          Use::in_out, data_type_of<T>(), bytes_of_array(data), 0,
          bytes_of_array(expected), tolerance};
}

}  // namespace arg

// Adds an array to a case whose Call has its pointer at `pointer_offset`. Where the task has a reference, an
// output with nothing expected is not compared. Throws invalid_input if the argument's sizes disagree.
void add_array(Case& to, std::size_t pointer_offset, const Argument& argument, bool has_reference);

}  // namespace kiln
