// Running reductions. V is a float or a vector of them, and I as many u32.
//
//     take(values, first, step)    values in the order of their indices: first, first + step and so on
//     merge(other)                 in any order
#pragma once

#include "kernel_templates/common/math.hpp"

namespace kiln::bulk {

template <class V>
KILN_INLINE auto is_number(V x) {
  return x == x;  // NOLINT(misc-redundant-expression)
}

// A sum that keeps what each addition loses, so that its error does not grow with the number of terms.
template <class V, class I = u32>
struct Total {
  static constexpr float neutral = 0;

  V value = {};
  V lost = {};

  KILN_INLINE void add(V term) {
    const V next = value + term;
    lost += term - (next - value);
    value = next;
  }

  template <int Count>
  KILN_INLINE void take(const V (&values)[Count], I /*first*/, u32 /*step*/) {
    add(pairwise<Count>(values));
  }

  KILN_INLINE void merge(const Total& other) {
    add(other.value);
    lost += other.lost;
  }

  // An infinite sum has lost NaN.
  [[nodiscard]] KILN_INLINE V result() const {
    return math::abs(value) < math::infinity ? value + lost : value;
  }

 private:
  template <int Count>
  static KILN_INLINE V pairwise(const V* values) {
    if constexpr (Count == 1) {
      return values[0];
    } else {
      return pairwise<Count / 2>(values) + pairwise<Count - Count / 2>(values + Count / 2);
    }
  }
};

// The largest value, or NaN if there is one.
template <class V, class I = u32>
struct Peak {
  static constexpr float neutral = -math::infinity;

  V value = math::constant<V>(neutral);

  template <int Count>
  KILN_INLINE void take(const V (&values)[Count], I /*first*/, u32 /*step*/) {
    value = of(value, pairwise<Count>(values));
  }

  KILN_INLINE void merge(const Peak& other) { value = of(value, other.value); }
  [[nodiscard]] KILN_INLINE V result() const { return value; }

 private:
  static KILN_INLINE V of(V a, V b) { return is_number(a) ? math::Instructions<V>::larger(a, b) : a; }

  template <int Count>
  static KILN_INLINE V pairwise(const V* values) {
    if constexpr (Count == 1) {
      return values[0];
    } else {
      return of(pairwise<Count / 2>(values), pairwise<Count - Count / 2>(values + Count / 2));
    }
  }
};

// The first of the largest values, where NaN is above all numbers. It starts at index 0, which is right if no
// value is above minus infinity.
template <class V, class I = u32>
struct Leader {
  static constexpr float neutral = -math::infinity;

  V value = math::constant<V>(neutral);
  I index = {};

  static KILN_INLINE auto beats(V a, V b) { return is_number(b) && !(a <= b); }

  template <int Count>
  KILN_INLINE void take(const V (&values)[Count], I first, u32 step) {
    Leader best = pairwise<Count>(values, 0, step);
    best.index += first;
    yield_to(best, beats(best.value, value));
  }

  KILN_INLINE void merge(const Leader& other) {
    yield_to(other, beats(other.value, value) || (!beats(value, other.value) && other.index < index));
  }

 private:
  template <class Mask>
  KILN_INLINE void yield_to(const Leader& other, Mask where) {
    value = where ? other.value : value;
    index = where ? other.index : index;
  }

  template <int Count>
  static KILN_INLINE Leader pairwise(const V* values, u32 first, u32 step) {
    if constexpr (Count == 1) {
      return {values[0], I{} + first};
    } else {
      Leader early = pairwise<Count / 2>(values, first, step);
      const Leader late = pairwise<Count - Count / 2>(values + Count / 2, first + Count / 2 * step, step);
      early.yield_to(late, beats(late.value, early.value));
      return early;
    }
  }
};

}  // namespace kiln::bulk
