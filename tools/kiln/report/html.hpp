// Markup. Text gets into it only through `html`, which escapes it.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "tools/kiln/console.hpp"

namespace kiln::cli::report {

struct Html {
  std::string text;

  Html& operator+=(const Html& more) {
    text += more.text;
    return *this;
  }
};

inline std::string escaped(std::string_view text) {
  constexpr std::string_view special = "&<>\"'";
  std::string result;
  for (const char c : printable(text))
    result += special.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("&#{};", int{c});
  return result;
}

template <class T>
auto as_markup(const T& value) {
  if constexpr (std::is_same_v<T, Html>) {
    return value.text;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return escaped(value);
  }
}

// Like fmt::format. Every argument but a number or an Html is text.
template <class... Values>
Html html(const char* format, const Values&... values) {
  return {fmt::format(fmt::runtime(format), as_markup(values)...)};
}

}  // namespace kiln::cli::report
