// An operation's test data for one problem, as plain bytes: enough to check and time any variant.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "kernel_templates/common/element.hpp"

namespace kiln {

using Bytes = std::vector<std::byte>;

template <class T>
Bytes bytes_of_object(const T& object) {
  Bytes bytes(sizeof object);
  std::memcpy(bytes.data(), &object, sizeof object);
  return bytes;
}

// One array that a call points to.
struct Array {
  std::string name;
  std::size_t pointer_offset = 0;  // of its pointer in the Call
  std::size_t bytes = 0;
  Bytes pattern;                 // its contents: repeated, then cut, to fill `bytes`
  std::size_t misalignment = 0;  // bytes past a 256-byte boundary at which it starts
};

// One checked element of an output.
struct Expected {
  std::int64_t index = 0;
  double value = 0;
  std::array<float, 3> sigma = {};  // the standard deviation that rounding explains, for each Precision
};

// What an output holds.
enum class Holds : std::int32_t {
  finite_floats,
  any_floats,  // infinities and NaN too, which must match where they are expected
  indices,     // 64-bit integers, whatever the element is
};

enum class DataType : std::int32_t { f32, f64, f16, bf16, i8, u8, i16, u16, i32, u32, i64, u64 };

// No element may be further from its answer than absolute + relative * |answer|, as in NumPy's allclose.
struct Tolerance {
  double absolute = 1e-6;
  double relative = 1e-5;
  double total = std::numeric_limits<double>::infinity();  // nor may all the distances add up to more
};

// All that an output must hold. NaN matches NaN.
struct Answer {
  DataType type = DataType::f32;
  Bytes values = {};  // empty in a task with no reference
  // Unset, integers must be equal. A float may be off by a share of |answer| + the answers' root mean square:
  // 1e-8 for f64, 1e-4 for f32, 1e-2 for f16 and 5e-2 for bf16.
  std::optional<Tolerance> tolerance = {};
  bool compared = true;  // false for scratch memory
  bool restored = true;  // before each timed launch too, if its array has a pattern
};

// An array that a call writes. With an empty pattern it starts as NaN; one that is updated in place has one.
struct Output {
  Array array;
  Element element = Element::f32;
  // Of every `stride` elements the first `width` must be written, and the rest stay as they were.
  std::int64_t width = 1;
  std::int64_t stride = 1;
  std::vector<Expected> expected;  // no error may pass 7 sigma
  double slack = 3;                // nor may the sum of squared errors pass slack times that of the sigmas
  // For a cache: the GGUF type of its blocks, in place of element, width and stride. An index then counts
  // decoded values, and only blocks that hold an expected one may change.
  int scattered_type = -1;
  Holds holds = Holds::finite_floats;
  std::optional<Answer> answer = {};  // in place of all the above but the array
};

struct Case {
  std::string name;
  std::int64_t extent = 1;
  Bytes call;                 // the Call, with null pointers
  std::vector<Array> inputs;  // one with the pointer of a weight takes its place, except in the first case
  std::vector<Output> outputs;
};

struct Workload {
  std::vector<Array> weights;  // shared by all cases, and out of cache while timed
  std::vector<Case> cases;     // the first is the one that is timed
};

}  // namespace kiln
