// The values that a kernel's tuning parameters may take.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kiln/policy/reflect.hpp"

namespace kiln {

template <auto Pointer, std::size_t Count>
struct AxisOf : Member<Pointer> {
  using Named = Member<Pointer>;

  std::array<std::int64_t, Count> values;
};

// axis<&Tuning::warps>(1, 2, 4, 8)
template <auto Pointer, class... Values>
constexpr auto axis(Values... values) {
  using Type = typename Member<Pointer>::Type;
  static_assert(std::is_integral_v<Type> || std::is_enum_v<Type>,
                "kiln: a tuning parameter must be an integer, a bool or an enumeration");
  static_assert(sizeof...(Values) > 0, "kiln: an axis needs at least one value");
  return AxisOf<Pointer, sizeof...(Values)>{{}, {static_cast<std::int64_t>(static_cast<Type>(values))...}};
}

template <class... Axes>
constexpr auto make_axes(Axes... axes) {
  return hana::make_tuple(axes...);
}

}  // namespace kiln
