// The arrays on which the variants of a user's own operation are checked and timed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "kiln/argument.hpp"
#include "kiln/policy/reflect.hpp"
#include "kiln/task.hpp"

namespace kiln {

namespace detail {

struct TestArray {
  std::size_t offset = 0;  // of its pointer in the Args
  Argument argument;
};

// One launch, with its types gone.
struct TestLaunch {
  std::int64_t extent = 1;
  Bytes call;
  std::size_t args_offset = 0;
  std::vector<TestArray> arrays;
  void (*reference)(const void* call) = nullptr;
};

bool has_reference(const TestLaunch& launch);
Cost cost_of(const TestLaunch& launch);
// Fills the inputs that have no data, and runs the reference.
Case case_of(TestLaunch launch, std::uint64_t seed);

}  // namespace detail

// An array is named by its pointer in the Args: data.in<&Args::x>(100). Given by its count, it gets seeded
// values from -1 to 1, or integers from 0 to 99. An output with no expected values gets those of the
// reference.
template <class Args>
class TestData {
  template <auto Pointer>
  using Element = std::remove_cv_t<std::remove_pointer_t<typename Member<Pointer>::Type>>;
  template <auto Pointer>
  using Values = std::vector<Element<Pointer>>;
  // Its overloads make {42} one value, and no count.
  template <auto Pointer>
  using List = std::initializer_list<
      std::conditional_t<std::is_void_v<Element<Pointer>>, std::byte, Element<Pointer>>>;

 public:
  Args args = {};  // its m is set; set the other scalars

  template <auto Pointer>
  void in(std::int64_t count) {
    add_counted<Pointer>(Use::in, count, {});
  }
  // Of any type that can be copied as bytes, so also for a `const void*`.
  template <auto Pointer, class T = Element<Pointer>>
  void in(const std::vector<T>& data) {
    static_assert(std::is_same_v<T, Element<Pointer>> || std::is_void_v<Element<Pointer>>,
                  "kiln: the test data must be of the type that the argument points to");
    add<Pointer>({.use = Use::in, .type = DataType::u8, .data = bytes_of_array(data)});
  }
  template <auto Pointer>
    requires(!std::is_void_v<Element<Pointer>>)
  void in(List<Pointer> data) {
    in<Pointer>(Values<Pointer>(data));
  }

  template <auto Pointer>
  void out(std::int64_t count, std::optional<Tolerance> tolerance = {}) {
    add_counted<Pointer>(Use::out, count, tolerance);
  }
  template <auto Pointer>
  void out(const Values<Pointer>& expected, std::optional<Tolerance> tolerance = {}) {
    add<Pointer>(arg::out({}, expected, tolerance));
  }
  template <auto Pointer>
  void out(List<Pointer> expected, std::optional<Tolerance> tolerance = {}) {
    add<Pointer>(arg::out({}, expected, tolerance));
  }

  // Restored before every launch.
  template <auto Pointer>
  void in_out(std::int64_t count, std::optional<Tolerance> tolerance = {}) {
    add_counted<Pointer>(Use::in_out, count, tolerance);
  }
  template <auto Pointer>
  void in_out(const Values<Pointer>& data, const Values<Pointer>& expected = {},
              std::optional<Tolerance> tolerance = {}) {
    add<Pointer>(arg::in_out({}, data, expected, tolerance));
  }
  template <auto Pointer>
  void in_out(List<Pointer> data, const Values<Pointer>& expected = {},
              std::optional<Tolerance> tolerance = {}) {
    in_out<Pointer>(Values<Pointer>(data), expected, tolerance);
  }

  // For all else, such as F16 elements or scratch memory. It takes the pointer's name.
  template <auto Pointer>
  void add(Argument argument) {
    using Type = typename Member<Pointer>::Type;
    static_assert(std::is_pointer_v<Type>, "kiln: only a pointer has an array; set a scalar in `args`");
    argument.name = Member<Pointer>::name();
    const auto offset =
        reinterpret_cast<const char*>(&(args.*Pointer)) - reinterpret_cast<const char*>(&args);
    arrays_.push_back({static_cast<std::size_t>(offset), std::move(argument)});
  }

  [[nodiscard]] std::vector<detail::TestArray> take_arrays() { return std::move(arrays_); }

 private:
  template <auto Pointer>
  void add_counted(Use use, std::int64_t count, std::optional<Tolerance> tolerance) {
    add<Pointer>({.use = use,
                  .type = data_type_of<Element<Pointer>>(),
                  .count = static_cast<std::size_t>(count),
                  .tolerance = tolerance});
  }

  std::vector<detail::TestArray> arrays_;
};

}  // namespace kiln
